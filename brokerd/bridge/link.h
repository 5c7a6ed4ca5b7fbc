/* One bridge: the state that the files of bridge/ share. It is a named receiver of the core, online
 * while the peer has accepted its connection. */
#pragma once

#include <openssl/ssl.h>

#include "brokerd/app/broker.h"
#include "brokerd/bridge/echo.h"
#include "brokerd/bridge/mapping.h"
#include "brokerd/bridge/status.h"
#include "brokerd/bridge/stream.h"
#include "brokerd/core/core.h"
#include "brokerd/core/receiver.h"

enum { BK_LINK_ERROR_MAX = 320 };

/* How far a connection has got in testing the oldest unacknowledged message. */
enum bk_trial {
    BK_TRIAL_NONE,
    BK_TRIAL_PROBING, /* nothing is sent until a ping shows that the link itself works */
    BK_TRIAL_SINGLY,  /* what was in flight is sent again, one at a time */
    BK_TRIAL_ENDING,  /* all of it has been, and a last ping is on its way */
};

/* A message that the peer may be hanging up on; see poison.h. */
struct bk_poison {
    uint64_t message_id; /* the oldest unacknowledged one when the last connection ended */
    bool stuck;          /* it was the same the time before */
    unsigned strikes;    /* trials that ended with the peer hanging up on it */
    enum bk_trial trial;
};

/* Of the current connection. Message ids rise in the order of publishing. */
struct bk_refusals {
    uint64_t latest_taken;
    uint64_t latest_refused;
    bool paused;
    bool reported; /* they are the last error */
};

/* What the peer has said of itself in CONNACK. */
struct bk_peer {
    uint64_t broker_id; /* if it is one of our brokers */
    uint32_t max_packet_size;
    uint16_t window; /* how many messages it takes in flight */
    uint8_t max_qos;
    bool retains;
};

struct bk_link {
    struct bk_broker *broker;
    const struct bridge_config *config; /* borrowed from the set's model */
    SSL_CTX *tls;
    struct bk_mapping mapping;
    struct bk_receiver receiver;
    struct bk_echoes echoes;
    struct bk_poison poison;
    struct bk_refusals refusals;
    uint64_t latest_taken;    /* the id of a message, on any connection */
    bool dropped_since_taken; /* a poison message has been */
    uv_timer_t pause_timer;

    /* At most one of these two is set. */
    struct bk_conn *dialling;
    struct bk_stream *stream;

    struct bk_peer peer;
    struct bk_rates *rates;         /* of this connection, for topic limits */
    struct buf incoming_properties; /* of the PUBLISH that is being handled */
    struct buf outgoing_properties; /* of the one that is being encoded */
    uv_timer_t timer;               /* for the next attempt, or the next ping */
    unsigned failures;
    int64_t accepted_ms; /* when the peer accepted stream; 0 before that */
    bool plain_level;    /* this attempt at 3.1.1 does without Mosquitto's bridge level */
    bool has_history;    /* the peer may have been sent retained messages before */

    /* The subscriptions at the peer. */
    uint16_t first_packet_id;
    size_t unanswered;
    bool subscribed;       /* all were granted, if the peer still has our session */
    bool subscribed_plain; /* plain_level at that time */
    struct buf obsolete;   /* filters of earlier settings, as the items of an UNSUBSCRIBE */
    size_t unsubscribing;  /* UNSUBACKs to come */

    struct bk_bridge_status status;
    char error[BK_LINK_ERROR_MAX];
};

/* Sets the last error, and raises an event unless it is the same as before. */
void bk_link_report(struct bk_link *link, enum reason why, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void bk_link_set_state(struct bk_link *link, enum bk_bridge_state state);
/* The peer has accepted the connection, and answered every subscription. */
void bk_link_ready(struct bk_link *link);
/* Sends packet, unless it is too large for the peer, and frees it. */
void bk_link_send(struct bk_link *link, struct buf *packet);
void bk_link_ping(struct bk_link *link);
struct bk_bridge_status bk_link_status(const struct bk_link *link);

static inline struct bk_link *bk_link_of(const struct bk_receiver *receiver)
{
    return CONTAINER_OF(receiver, struct bk_link, receiver);
}
