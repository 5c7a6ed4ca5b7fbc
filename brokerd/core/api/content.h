/* A message as it passes through the core. All bytes are borrowed from wherever it was parsed; the
 * core makes one counted copy, and only if something must keep the message. */
#pragma once

#include "common/access/acl.h"
#include "common/access/acl_reach.h"
#include "common/base/bytes.h"
#include "proto-ipc/reasons/reason.h"

/* Times are milliseconds of the broker's clock (base/clock.h), unless their name says UTC. */
#define BK_NEVER INT64_MAX

/* The sequence of a message that only one node of a cluster has. */
enum { BK_SEQUENCE_LOCAL = 1 };

struct bk_message;

struct bk_content {
    struct bytes topic;
    /* While a message is paged out, these two have their lengths and no bytes. No receiver is sent
     * such a message. */
    struct bytes properties; /* encoded as in MQTT 5.0, without the expiry */
    struct bytes payload;
    /* The client id and user name. They are kept with retained and delayed messages, and for a
     * receiver that needs them. */
    struct bytes sender;
    struct bytes sender_name;
    struct bytes path; /* see path.h */
    uint64_t id;       /* given by the core, in the order of publishing */
    uint64_t sequence; /* in a cluster: the same, but equal on all nodes; otherwise 0 */
    int64_t created_utc_ms;
    int64_t expires_ms; /* or BK_NEVER */
    uint8_t qos;
    bool retain;
    bool deferred_will;         /* see route/will.h; not stored */
    bool fired;                 /* it is a will, or was delayed; not stored */
    bool replayed;              /* it is read from the retained messages, not published now */
    bool plain_topic;           /* see struct mqtt_publish; not stored */
    bool printable_properties;  /* they are known to hold no control character; not stored */
    struct bk_message *message; /* the copy, once there is one */
};

/* Whether a crash before the store has committed this turn would have it published again as another
 * message, although its sender sent it just once. Known only while it is routed. */
static inline bool bk_content_may_recur(const struct bk_content *content)
{
    return content->qos == 2 || content->fired;
}

/* What names a message to the world outside: on any node, and after a restart. */
static inline uint64_t bk_content_number(const struct bk_content *content)
{
    return content->sequence > BK_SEQUENCE_LOCAL ? content->sequence : content->id;
}

/* False while it is paged out. */
static inline bool bk_content_whole(const struct bk_content *content)
{
    return content->payload.ptr || !content->message;
}

/* Small enough to be returned in one register. */
struct bk_publish_result {
    uint32_t receivers;
    enum reason refusal : 16; /* already counted and reported */
    bool stored;              /* do not acknowledge it before all changes so far are committed */
};

/* What the rules make of a publish. */
struct bk_publish_check {
    enum reason refusal; /* REASON_NONE if it may go on */
    struct bytes topic;  /* rewritten, and without "$delayed/n/" */
    uint32_t delay_s;
    size_t rewrite_rule; /* indexes, or SIZE_MAX */
    size_t limit_rule;
    struct acl_verdict verdict;
};

/* What the rules make of a filter that a client sent. */
struct bk_subscribe_check {
    enum reason refusal; /* REASON_NONE if it would be granted */
    struct bytes text;   /* rewritten, with its "$share/group/" */
    struct bytes filter; /* the end of text, without that */
    size_t rewrite_rule; /* its index, or SIZE_MAX */
    enum acl_reach reach;
};

/* Whether amount breaks a limit, where 0 means none. */
static inline bool bk_exceeds(uint64_t amount, uint64_t limit)
{
    return limit && amount > limit;
}

/* In the order of retained messages, topic + "/" is the first key below topic, and topic + this
 * sorts after them all. */
#define BK_RETAINED_AFTER_BRANCH "\x01"

/* Delayed messages are in the order of this key. */
struct bk_delayed_key {
    int64_t due_ms;
    uint64_t id;
};
