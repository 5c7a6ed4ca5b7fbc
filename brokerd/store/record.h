/* What broker.db holds. Each record has a kind and an id (1 to INT64_MAX); the core puts whole
 * records and deletes them one by one, and nothing cascades. Times are UTC milliseconds, with 0
 * for none. All bytes are borrowed. Numbers here are part of the file format. */
#pragma once

#include "common/base/bytes.h"

/* A record refers only to earlier kinds. */
enum bk_record_kind {
    BK_RECORD_MESSAGE,
    BK_RECORD_SESSION,
    BK_RECORD_SUBSCRIPTION,
    BK_RECORD_DELIVERY,
    BK_RECORD_RECEIPT,  /* a QoS 2 PUBLISH awaiting PUBREL; id is session << 16 | packet id */
    BK_RECORD_RETAINED, /* id is the message's */
    BK_RECORD_DELAYED,  /* id is the message's */
    BK_RECORD_WILL,     /* id is the session's */
    BK_RECORD_CLOCK,    /* id is BK_CLOCK_ID */
    BK_RECORD_NOTE,
    BK_RECORD_BACKLOG,
    BK_RECORD_CHUNK, /* id is backlog << BK_POSITION_BITS | position; not loaded at a start */
    BK_RECORD_PIN,   /* id is the message's */
    BK_RECORD_LOSS,
    BK_RECORD_KIND_COUNT,
};

enum { BK_CLOCK_ID = 1, BK_POSITION_BITS = 41, BK_MAX_BACKLOG_ID = (1 << 22) - 1 };

/* Kinds are loaded in the order above, except that the clock, by which the times of all others
 * are read, comes first. These two turn a kind into its place in that order, and back. */
static inline size_t bk_record_kind_place(enum bk_record_kind kind)
{
    return kind == BK_RECORD_CLOCK ? 0 : (size_t)kind + (kind < BK_RECORD_CLOCK);
}

static inline enum bk_record_kind bk_record_kind_at(size_t place)
{
    return place == 0 ? BK_RECORD_CLOCK : (enum bk_record_kind)(place - (place <= BK_RECORD_CLOCK));
}

/* Stored once, however many records refer to it. */
struct bk_message_record {
    struct bytes topic;
    struct bytes payload;
    struct bytes properties;  /* encoded as in MQTT 5.0, without the expiry */
    struct bytes sender;      /* client id */
    struct bytes sender_name; /* user name */
    struct bytes path;        /* the bridges' loop mark */
    int64_t created_ms;
    int64_t expires_ms;
    int64_t qos;
    int64_t retain;
    int64_t published_id; /* of a copy from a backlog: the id that the message had; otherwise 0 */
    int64_t pageable;     /* a start need not keep its properties and payload in memory */
    int64_t sequence;     /* in a cluster */
};

/* A client's session, a shared group or a bridge: anything with a queue. */
struct bk_session_record {
    struct bytes name; /* client id, "$share/group/filter" or bridge name */
    struct bytes username;
    struct bytes acl; /* the rules of an outside source */
    int64_t kind;
    int64_t source;
    int64_t user_id;
    int64_t expiry_s;
    int64_t left_ms; /* 0 while connected */
    struct bytes binding;
    struct bytes certificate;
    struct bytes address;
};

struct bk_subscription_record {
    struct bytes filter;
    struct bytes replay_after; /* the last retained topic sent, while replay_before is set */
    int64_t session;
    int64_t options;
    int64_t identifier;
    int64_t replay_before; /* retained messages with a lower id are still owed; or 0 */
};

/* One message in one queue. Ids give the order. What a clean session holds of a stored group's
 * messages has that group as its session too. */
struct bk_delivery_record {
    struct bytes identifiers; /* subscription identifiers, encoded as MQTT 5.0 properties */
    int64_t session;
    int64_t message;   /* 0 once only the PUBREL is left */
    int64_t group;     /* the shared group that it came from, or 0 */
    int64_t packet_id; /* 0 while waiting */
    int64_t flags;
    struct bytes topic; /* under which it leaves, if not the message's own */
};

/* Who wrote it; the name is the message's sender_name. */
struct bk_retained_record {
    int64_t source;
    int64_t user_id;
};

struct bk_delayed_record {
    int64_t due_ms;
    int64_t source;
    int64_t user_id;
    struct bytes address;
    struct bytes certificate;
};

struct bk_will_record {
    int64_t message;
    int64_t delay_s;
    int64_t expiry_s; /* of the message, counted from when it fires; -1 for none */
};

struct bk_clock_record {
    int64_t broker_ms;
    int64_t utc_ms;
    int64_t latest_utc_ms;
    int64_t uptime_ms;
    int64_t synchronized;
    struct bytes boot_id;
};

/* What a named receiver remembers under a key. */
struct bk_note_record {
    int64_t session;
    struct bytes key;
    struct bytes value;
};

/* The part of a queue that is stored in chunks; see core/queue/backlog.h. */
struct bk_backlog_record {
    int64_t session;
    int64_t durable; /* otherwise a start deletes it */
    int64_t first;
    int64_t count;
    int64_t bytes;
    int64_t pinned_bytes;
    int64_t returnable;
    int64_t last_id; /* its session's deliveries with higher ids come after it */
    int64_t last_group;
    int64_t message; /* these three are of its first */
    int64_t created_ms;
    int64_t expires_ms;
};

/* Consecutive messages of a backlog, encoded and checksummed like a row of the journal, so that a
 * changed byte costs one of them. Each is the create of a message and then of its delivery, or else
 * the update of a delivery whose message is pinned. */
struct bk_chunk_record {
    int64_t count; /* read as 0 if the row is damaged */
    struct bytes checksums;
    struct bytes entries;
};

struct bk_pin_record {
    int64_t count; /* of the chunks' entries that refer to the message */
};

/* See core/session/loss_list.h. */
struct bk_loss_record {
    int64_t kind;
    struct bytes name;
    struct bytes username;
    struct bytes reason; /* by its name */
    int64_t count;
    int64_t last_ms;
};

struct bk_record {
    enum bk_record_kind kind;
    uint64_t id;
    union {
        struct bk_message_record message;
        struct bk_session_record session;
        struct bk_subscription_record subscription;
        struct bk_delivery_record delivery;
        struct bk_retained_record retained;
        struct bk_delayed_record delayed;
        struct bk_will_record will;
        struct bk_clock_record clock;
        struct bk_note_record note;
        struct bk_backlog_record backlog;
        struct bk_chunk_record chunk;
        struct bk_pin_record pin;
        struct bk_loss_record loss;
    };
};
