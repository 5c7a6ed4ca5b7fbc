/* One bridge: what the files of bridge/ share.
 *
 *   bridge.c     the set, and changes to it
 *   link.c       dialling, back-off, state
 *   forward.c    messages, as they cross
 *   greeting.c   CONNECT and SUBSCRIBE
 *   refusal.c    messages that the peer refuses
 *   suspect.c    a message that the peer hangs up on
 */
#pragma once

#include "brokerd/bridge/bridge.h"
#include "brokerd/bridge/echo.h"
#include "brokerd/bridge/mapping.h"
#include "brokerd/broker.h"
#include "brokerd/core/bridging.h"
#include "brokerd/net/dial.h"

enum { BK_LINK_ERROR_MAX = 320 };

/* How far a connection has got in testing the oldest unacknowledged message. */
enum bk_trial {
    BK_TRIAL_NONE,
    BK_TRIAL_PROBING, /* nothing is sent until a ping shows that the link itself works */
    BK_TRIAL_SINGLY,  /* what was in flight is sent again, one at a time */
    BK_TRIAL_ENDING,  /* all of it has been, and a last ping is on its way */
};

struct bk_suspect {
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

struct bk_link {
    struct bk_broker *broker;
    const struct bridge_config *config; /* borrowed from the set's model */
    SSL_CTX *tls;
    struct bk_mapping mapping;
    struct bk_bridging bridging;
    struct bk_echoes echoes;
    struct bk_suspect suspect;
    struct bk_refusals refusals;
    uint64_t latest_taken;    /* the id of a message, on any connection */
    bool dropped_since_taken; /* a suspect has been */
    uv_timer_t pause_timer;

    /* At most one of these two is set. */
    struct bk_conn *dialling;
    struct bk_client *client;
    uv_timer_t timer; /* for the next attempt, or the next ping */
    unsigned failures;
    uint16_t full_window; /* how many messages the peer takes in flight */
    int64_t accepted_ms;  /* when the peer accepted client; 0 before that */
    bool plain_level;     /* this attempt at 3.1.1 does without Mosquitto's bridge level */
    bool has_history;     /* the peer may have been sent retained messages before */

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

/* link.c */
struct bk_link *bk_link_new(struct bk_broker *broker, const char *name);
/* Starts afresh with these settings, and keeps the queue. Takes tls. */
void bk_link_configure(struct bk_link *link, const struct bridge_config *config, SSL_CTX *tls);
/* With for_good, a 5.0 peer is asked to discard our session. It is freed as the loop runs. */
void bk_link_close(struct bk_link *link, bool for_good);
struct bk_bridge_status bk_link_status(const struct bk_link *link);

/* Sets the last error, and raises an event unless it is the same as before. */
void bk_link_report(struct bk_link *link, enum reason why, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* The peer has accepted the connection; and then, it has answered every subscription. */
void bk_link_accepted(struct bk_link *link);
void bk_link_ready(struct bk_link *link);
/* Sends packet, and frees it. */
void bk_link_send(struct bk_link *link, struct buf *packet);
void bk_link_ping(struct bk_link *link);
/* Narrows the window as far as a trial or a pause asks for, and no further. */
void bk_link_set_window(struct bk_link *link);

/* greeting.c */
struct bk_client *bk_greeting_connect(struct bk_link *link, struct bk_conn *conn);
void bk_greeting_connack(struct bk_link *link, const struct mqtt_frame *frame);
void bk_greeting_suback(struct bk_link *link, const struct mqtt_frame *frame);
void bk_greeting_unsuback(struct bk_link *link);
void bk_greeting_goodbye(struct bk_link *link, bool for_good);

/* refusal.c: the hook `answered` */
bool bk_refusal_answered(void *context, uint64_t message_id, uint8_t code);

/* suspect.c */
void bk_suspect_closed(struct bk_link *link, bool by_peer);
void bk_suspect_before_dialling(struct bk_link *link);
void bk_suspect_accepted(struct bk_link *link);
void bk_suspect_ponged(struct bk_link *link);
