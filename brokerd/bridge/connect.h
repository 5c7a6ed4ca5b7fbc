/* Logging in at a peer: CONNECT, what to leave out of it for a peer that refuses, and plain words
 * for a connection that has failed. */
#pragma once

#include "brokerd/app/broker.h"
#include "brokerd/bridge/stream.h"
#include "proto-ipc/model/bridge.h"

enum {
    BK_CONNECT_TEXT_MAX = 400,
    BK_CONNECT_SESSION_EXPIRY_S = 30 * 24 * 3600,
};

/* How one connection is asked for. */
struct bk_attempt {
    uint8_t version;
    bool plain; /* without Mosquitto's bridge level in 3.1.1, or our user properties in 5.0 */
    bool will_at_qos0;
    bool will_unretained;
    uint8_t refusal; /* the code in its CONNACK */
};

/* The one in the settings, or one that is stable across restarts and differs for each bridge of
 * each broker. Released with free(). */
char *bk_connect_client_id(const struct bk_broker *broker, const struct bridge_config *config);

/* On a stream that has just opened. The will goes to will_topic, unless that is "". */
void bk_connect_send(struct bk_stream *stream, const struct bridge_config *config,
                     const struct bk_attempt *attempt, const char *client_id,
                     const char *will_topic);
/* False if it has closed the stream, as it does when the peer says no. */
bool bk_connect_read_connack(struct bk_stream *stream, const struct mqtt_frame *frame,
                             struct bk_attempt *attempt, struct mqtt_connack *connack);
/* Closes the stream over the peer's DISCONNECT. */
void bk_connect_read_disconnect(struct bk_stream *stream, const struct mqtt_frame *frame);
/* With end_session, a 5.0 peer is asked to discard the session. */
void bk_connect_send_disconnect(struct bk_stream *stream, bool end_session);

bool bk_connect_ended_by_peer(enum reason why);
/* The peer has not accepted the attempt. True if it has been changed, and is worth making at once.
 */
bool bk_connect_concede(struct bk_attempt *attempt, enum reason why);
/* Says why a stream has closed. attempt is NULL if the peer had accepted it. */
void bk_connect_explain(const struct bridge_config *config, const struct bk_attempt *attempt,
                        enum reason why, const char *detail, char out[BK_CONNECT_TEXT_MAX]);
/* "code 0x97", and the peer's Reason String if it gave one. Returns out. */
const char *bk_connect_cite(uint8_t code, const struct mqtt_properties *properties,
                            char out[BK_CONNECT_TEXT_MAX]);
