/* The functions of libnats, which is loaded when a node starts. */
#pragma once

#include <nats/nats.h>

#include "common/base/bytes.h"
#include "common/platform/library.h"

/* clang-format off */
#define BK_LIBNATS_FUNCTIONS(X) \
    X(nats_CloseAndWait) X(nats_GetLastError) X(natsStatus_GetText) \
    X(natsOptions_Create) X(natsOptions_Destroy) X(natsOptions_SetAllowReconnect) \
    X(natsOptions_SetErrorHandler) X(natsOptions_SetMaxPingsOut) X(natsOptions_SetName) \
    X(natsOptions_SetPingInterval) X(natsOptions_SetSendAsap) X(natsOptions_SetTimeout) \
    X(natsOptions_SetToken) X(natsOptions_SetURL) X(natsOptions_SetUserInfo) \
    X(natsOptions_SetWriteDeadline) X(natsOptions_UseGlobalMessageDelivery) \
    X(natsConnection_Close) X(natsConnection_Connect) X(natsConnection_Destroy) \
    X(natsConnection_GetLastError) X(natsConnection_IsClosed) X(natsConnection_JetStream) \
    X(natsConnection_Publish) X(natsConnection_PublishRequest) X(natsConnection_Request) \
    X(natsConnection_Subscribe) X(natsConnection_SubscribeSync) \
    X(natsSubscription_Destroy) X(natsSubscription_NextMsg) X(natsSubscription_SetOnCompleteCB) \
    X(natsMsg_Destroy) X(natsMsg_GetData) X(natsMsg_GetDataLength) X(natsMsg_GetMetaData) \
    X(natsMsg_GetReply) X(natsMsg_GetSequence) X(natsMsgHeader_Get) \
    X(js_AddConsumer) X(js_AddStream) X(js_GetLastMsg) X(js_GetMsg) X(js_GetStreamInfo) \
    X(js_Publish) X(js_PurgeStream) \
    X(jsConsumerConfig_Init) X(jsConsumerInfo_Destroy) X(jsCtx_Destroy) X(jsMsgMetaData_Destroy) \
    X(jsPubAck_Destroy) X(jsStreamConfig_Init) X(jsStreamInfo_Destroy)
/* clang-format on */

struct bk_libnats {
    BK_LIBNATS_FUNCTIONS(LIBRARY_POINTER)
    struct library library;
};

extern struct bk_libnats bk_nats;

/* Borrowed from the message. */
struct bytes bk_nats_data(const natsMsg *message);
/* Fills fault with what, and with libnats's words for the call that has just failed on this thread.
 * Returns false. */
bool bk_nats_failed(natsStatus status, const char *what, struct fault *fault);
