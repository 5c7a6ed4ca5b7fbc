/* One bridge: the state that the files of bridge/ share. It is a named receiver of the core, online
 * while the peer has accepted its connection.
 *
 * A peer answers in order, so its answer to a ping shows that it has read all that was sent before.
 * Several of the files use a ping as such a fence. */
#pragma once

#include <openssl/ssl.h>

#include "brokerd/app/broker.h"
#include "brokerd/bridge/connect.h"
#include "brokerd/bridge/denials.h"
#include "brokerd/bridge/echo.h"
#include "brokerd/bridge/mapping.h"
#include "brokerd/bridge/pace.h"
#include "brokerd/bridge/status.h"
#include "brokerd/core/core.h"
#include "brokerd/core/receiver.h"

enum { BK_LINK_ERROR_MAX = BK_CONNECT_TEXT_MAX };

/* See flow.h. */
enum bk_flow_phase {
    BK_FLOW_OPEN,
    BK_FLOW_DRAINING, /* nothing is sent until all that is in flight has been answered */
    BK_FLOW_CHECKING, /* nor until a ping shows that the new connection works */
    BK_FLOW_PAUSED,
    BK_FLOW_PROBING, /* the next message that has not been refused is about to go */
};

/* The oldest message, while the peer does not take it. */
struct bk_stuck {
    uint64_t message_id; /* 0 for none */
    int64_t since_ms;
    int64_t since_utc_ms;
    enum reason fate;   /* if it is given up */
    uint8_t code;       /* of the latest refusal; 0 if the peer hung up or was silent */
    unsigned strikes;   /* refusals of it alone */
    unsigned probe_at;  /* that many strikes */
    unsigned witnesses; /* later messages that were taken meanwhile */
    unsigned doubts;    /* its strikes since the first of them */
    size_t depth;       /* how many the next probe passes: it, and the probes that were refused */
    bool probe_due;
    bool hopeless;
};

struct bk_flow {
    enum bk_flow_phase phase;
    struct bk_pace pace;
    struct bk_stuck stuck;
    struct bk_denials denials;
    struct bk_task task;
    int64_t resume_ms;
    int64_t calm_ms;   /* when the last error is over, if it tells of a refusal; or 0 */
    uint64_t fence;    /* while CHECKING */
    size_t parked;     /* count as in flight, but await no answer */
    size_t overtakers; /* taken since the oldest in flight became that */
    uint64_t rounds;
    uint64_t left_queue; /* by being sent at QoS 0, or answered for good */
    uint16_t alone_id;   /* the packet id of one that is in flight by itself, or 0 */
    uint16_t probe_id;
    uint64_t latest_passed; /* the highest id of a message that has crossed */
    uint64_t oldest_at_close;
    uint8_t final_code; /* for which a message was last given up, and when */
    int64_t final_ms;
    int64_t over_quota_ms; /* when one was last given up over a quota, or 0 */
};

/* Something that the peer has yet to answer; see watchdog.h. */
struct bk_awaited {
    uint64_t key; /* changes with any progress; 0 for nothing */
    int64_t since_ms;
    uint64_t fence;
    int64_t read_ms; /* when the fence was passed, or 0 */
};

struct bk_watchdog {
    struct bk_task task;
    struct bk_awaited awaited[3];
    int64_t patience_ms;
    bool answered; /* a message has been, on this connection */
    bool fired;    /* over a message, and that has ended this connection */
};

/* See echo_trial.h. */
enum bk_echo_verdict { BK_ECHO_ON_TRIAL, BK_ECHO_ABSENT, BK_ECHO_PRESENT };

enum { BK_ECHO_SAMPLES = 3 };

struct bk_echo_trial {
    enum bk_echo_verdict verdict;
    struct hash128 samples[BK_ECHO_SAMPLES];
    unsigned sent;        /* of the samples */
    unsigned returned;    /* of those, in time and in order */
    uint64_t first_fence; /* right behind the first */
    uint64_t fence;
    unsigned fences_left;
    int64_t until_ms; /* when the trial ends without an echo, or BK_NEVER */
    bool marks;
    bool conclusive; /* the first sample has surely reached the peer */
};

/* See changes.h. */
enum bk_changes_phase {
    BK_CHANGES_SETTLED,
    BK_CHANGES_QUEUE,   /* awaits the messages that were queued when the round began */
    BK_CHANGES_FENCE,   /* and the peer's word that it has read them */
    BK_CHANGES_SWEEP,   /* offers what is still noted */
    BK_CHANGES_OFFERED, /* awaits those */
};

struct bk_changes {
    enum bk_changes_phase phase;
    struct bk_task task;
    size_t noted;
    uint64_t horizon;         /* the round is for messages up to this id */
    uint64_t dropped;         /* when it began */
    uint64_t until_left;      /* the wait is over when this many have left the queue */
    uint64_t until_confirmed; /* likewise, in bytes of `unconfirmed` */
    uint64_t confirmed;
    struct buf cursor;
    /* Those sent at QoS 0, the first fenced_len bytes of them in front of the fence. */
    struct buf unconfirmed;
    size_t fenced_len;
    uint64_t fence;
    /* While another node leads: the topics of late, each with a NUL, the newer half first. */
    struct buf recent[2];
    int64_t recent_since_ms;
};

/* See audit.h. */
enum bk_audit_phase {
    BK_AUDIT_IDLE,
    BK_AUDIT_DRAINING, /* the first SUBSCRIBE waits for the peer's backlog */
    BK_AUDIT_WAITING,  /* a later one waits for both backlogs */
    BK_AUDIT_FETCHING,
    BK_AUDIT_CHECKING,
};

struct bk_audit {
    enum bk_audit_phase phase;
    struct bk_task task;
    bool early;          /* this fetch is the one that the first SUBSCRIBE has brought about */
    bool has_backlog;    /* and messages that the peer had queued come with it */
    bool holding;        /* outgoing messages wait */
    bool peer_remembers; /* it has replayed a value that once came from there */
    bool was_refused;    /* a look-up of an earlier batch */
    int64_t began_ms;    /* this phase, or this batch of look-ups */
    int64_t replayed_ms;
    size_t unanswered; /* requests, as this fetch began; 0 if nothing live can precede an answer */
    int64_t lag_ms[2]; /* the longest that a replay has taken, at QoS 0 and above; -1 for none */
    uint64_t horizon;
    uint64_t fence;
    size_t arrivals; /* since that was sent */
    size_t replays;
    struct table topics; /* the local ones that the peer has sent a value for */
    size_t rule;
    struct buf cursor;
    struct buf lookups; /* struct lookup of audit.c */
};

/* A SUBSCRIBE or UNSUBSCRIBE that awaits its answer; see filters.h. */
struct bk_request_sent {
    enum bk_request_purpose {
        BK_REQUEST_FOR_RULES,
        BK_REQUEST_TO_FETCH,
        BK_REQUEST_TO_LOOK_UP,
        BK_REQUEST_TO_REMOVE,
    } purpose;
    uint16_t packet_id;
    uint8_t qos;
    char *filter;
};

struct bk_filters_state {
    struct buf requests; /* struct bk_request_sent, oldest first */
    size_t unanswered;   /* of those, the ones that the state `connected` waits for */
    bool refused;        /* one of those was */
    bool lookup_refused; /* one of this batch was */
    bool qos_lowered;    /* the peer has left QoS 2 unanswered */
    unsigned failed_lookups;
};

/* What is remembered of the peer, in a note. The values are stored, and never change. */
enum bk_peer_fact {
    BK_PEER_MET = 1,
    BK_PEER_HAS_SESSION = 2,
    BK_PEER_IS_OURS = 4,
    BK_PEER_INVITED = 8, /* see BK_PATH_INVITATION_TOPIC */
    BK_PEER_TAKES_QOS2 = 16,
    BK_PEER_ECHOES = 32,
    BK_PEER_NEVER_ECHOES = 64,
    BK_PEER_SHOWS_OURS = 128,        /* it replays retained messages that came from us */
    BK_PEER_LOST_OURS = 256,         /* it may have lost those, and no audit has run since */
    BK_PEER_TAKES_LEVEL = 512,       /* it has accepted a CONNECT that was not plain, in 3.1.1 */
    BK_PEER_TAKES_PROPERTIES = 1024, /* and in 5.0 */
};

/* The first byte of a note's key. */
enum bk_note_kind {
    BK_NOTE_CHANGE = 'c',     /* + a local topic: the id of its latest retained message */
    BK_NOTE_ECHO = 'e',       /* + a digest: how many echoes are owed */
    BK_NOTE_FILTER = 'f',     /* + a filter that the peer may have */
    BK_NOTE_OVERFLOW = 'o',   /* there were too many changes to note */
    BK_NOTE_PEER = 'p',       /* its facts, its session's expiry, and who it is */
    BK_NOTE_RULES = 'r',      /* as JSON */
    BK_NOTE_SUBSCRIBED = 's', /* all that the peer has granted */
    BK_NOTE_OVERRULED = 'v',  /* + a local topic: its name before rewriting; see overrule.h */
};

/* What the peer has said of itself in CONNACK. */
struct bk_peer {
    uint64_t broker_id; /* if it is one of our brokers */
    uint32_t max_packet_size;
    uint16_t window; /* how many messages it takes in flight */
    uint8_t max_qos;
    bool retains;
    bool tells_subscriptions; /* it takes Subscription Identifiers, and we need them */
};

struct bk_packet_ids {
    uint8_t bits[(UINT16_MAX + 1) / 8];
};

struct bk_link {
    struct bk_broker *broker;
    const struct bridge_config *config; /* borrowed from the set's model */
    SSL_CTX *tls; /* may be missing on a node of a cluster, which must then not dial */
    bool leads;   /* this node does; otherwise it only keeps its copy of the queue */
    struct bk_mapping mapping;
    struct bk_receiver receiver;
    unsigned facts;            /* enum bk_peer_fact */
    uint32_t session_expiry_s; /* as the peer last granted it */

    struct bk_flow flow;
    struct bk_watchdog watchdog;
    struct bk_echoes echoes;
    struct bk_echo_trial echo_trial;
    struct bk_changes changes;
    struct bk_audit audit;
    struct bk_filters_state filters;

    /* At most one of these two is set. */
    struct bk_conn *dialling;
    struct bk_stream *stream;

    struct bk_attempt attempt;
    struct bk_peer peer;
    struct bk_rates *rates;         /* of this connection, for topic limits */
    struct buf incoming_properties; /* of the PUBLISH that is being handled */
    struct buf outgoing_properties; /* of the one that is being encoded */
    struct buf marked_properties;   /* likewise; see echo_trial.h */
    struct buf note_key;
    uv_timer_t timer; /* for the next attempt, or the next ping */
    unsigned failures;
    unsigned hang_ups;   /* on CONNECT, in a row */
    int64_t accepted_ms; /* when the peer accepted stream; 0 before that */
    int64_t left_ms;     /* when the last such connection ended; 0 if none has */
    uint64_t pings;      /* on this connection */
    uint64_t pongs;
    uint16_t last_request_id;
    struct bk_packet_ids resent;  /* the peer may hold them from an earlier connection */
    struct bk_packet_ids refused; /* it does not, so their messages go as new ones */
    bool has_history;             /* the peer may have been sent retained messages before */

    struct bk_bridge_status status;
    char error[BK_LINK_ERROR_MAX];
};

void bk_link_event(struct bk_link *link, enum reason why, const char *detail);
/* Sets the last error, and raises an event unless it is the same as before. */
void bk_link_report(struct bk_link *link, enum reason why, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void bk_link_set_state(struct bk_link *link, enum bk_bridge_state state);
/* The peer has accepted the connection, and answered every subscription. */
void bk_link_ready(struct bk_link *link);
struct bk_bridge_status bk_link_status(const struct bk_link *link);

/* Sends packet, unless it is too large for the peer, and frees it. */
void bk_link_send(struct bk_link *link, struct buf *packet);
/* Returns a fence, which is not 0. */
uint64_t bk_link_ping(struct bk_link *link);
/* A packet id for what is not in the queue, far from those that are. */
uint16_t bk_link_request_id(struct bk_link *link);

/* name may be empty. The value is empty for no note, and valid until the notes change. */
struct bytes bk_link_note(struct bk_link *link, enum bk_note_kind kind, struct bytes name);
void bk_link_set_note(struct bk_link *link, enum bk_note_kind kind, struct bytes name,
                      struct bytes value);
/* Moves name, which starts empty, to the next note of the kind; its value is empty after the last.
 */
struct bytes bk_link_next_note(struct bk_link *link, enum bk_note_kind kind, struct buf *name);

/* Reads the facts, or drops them if the settings now name another peer or session. */
void bk_link_recall_peer(struct bk_link *link);
/* Adds and removes facts, and stores them with session_expiry_s. */
void bk_link_learn(struct bk_link *link, unsigned added, unsigned removed);

/* The fact that the peer takes all of CONNECT, in the version of this attempt. */
static inline unsigned bk_link_takes_all(const struct bk_link *link)
{
    return link->attempt.version == MQTT_V5 ? BK_PEER_TAKES_PROPERTIES : BK_PEER_TAKES_LEVEL;
}

static inline struct bk_link *bk_link_of(const struct bk_receiver *receiver)
{
    return CONTAINER_OF(receiver, struct bk_link, receiver);
}

static inline int64_t bk_link_now_ms(const struct bk_link *link)
{
    return bk_core_now_ms(link->broker->core);
}

static inline bool bk_link_passed(const struct bk_link *link, uint64_t fence)
{
    return fence && link->pongs >= fence;
}

static inline void bk_link_defer(struct bk_link *link, struct bk_task *task, int64_t delay_ms)
{
    bk_core_defer(link->broker->core, task, bk_link_now_ms(link) + delay_ms);
}

static inline void bk_link_wake(struct bk_link *link)
{
    bk_receiver_wake(link->broker->core, &link->receiver);
}
