/* Server-sent events. A stream runs on its connection's thread and polls its feed, so a reader
 * that stalls holds back only itself. It ends when the caller's login or token does. */
#pragma once

#include "adminsrv/http/route.h"
#include "common/base/buf.h"

enum adm_feed_state {
    ADM_FEED_IDLE, /* ask again in a moment */
    ADM_FEED_MORE, /* ask again as soon as this is sent */
    ADM_FEED_ENDED,
};

struct adm_feed {
    void *context;
    enum adm_feed_state (*poll)(void *context, struct buf *out);
    void (*close)(void *context);
};

/* Takes feed, also on failure: the number of streams is limited. */
bool adm_stream_open(const struct adm_request *request, struct adm_feed feed,
                     struct adm_reply *reply, struct fault *fault);
/* Before a stop: gives the open streams a few seconds to send what there is, and end. */
void adm_streams_drain(struct adm_app *app);

/* Appends one event. name may be NULL, and id 0, for none. */
void adm_stream_put(struct buf *out, const char *name, int64_t id, struct json_object *data);
