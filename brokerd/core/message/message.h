/* The one counted copy of a message, which is made only if something must keep it. */
#pragma once

#include "brokerd/core/base/base.h"

struct bk_message {
    uint32_t refs;
    uint32_t queued;       /* of the refs, those that count towards maxTotalQueuedBytes */
    uint32_t waiting;      /* of those, the ones that count towards the window */
    uint32_t waiting_qos0; /* and the ones that wait at QoS 0 */
    uint32_t stored;       /* the records that refer to it */
    uint32_t properties_len;
    uint32_t payload_len;
    uint16_t topic_len;
    uint16_t sender_len;
    uint16_t sender_name_len;
    uint16_t path_len;
    uint8_t qos;
    bool large;        /* its properties and payload are a body, apart from data */
    uint8_t extra_len; /* of the struct bk_message_extra that data starts with, or 0 */
    bool retain : 1;
    bool deferred_will : 1;
    bool will : 1;       /* it must be in memory at all times */
    bool paged : 1;      /* it has been paged out, and counts among stored from then on */
    bool cold : 1;       /* which of the lists of bodies it is in */
    bool reading : 1;    /* its body has been asked for */
    bool unreadable : 1; /* and was not found */
    bool pinned : 1;     /* see queue/pins.h */
    uint64_t id;
    int64_t created_utc_ms;
    int64_t expires_ms;
    uint8_t data[]; /* extra, topic, sender, sender_name, path; unless large, properties, payload */
};

/* Of a large message, one that was read back from a backlog, or any in a cluster. */
struct bk_message_extra {
    uint64_t record_id; /* another copy may be stored under its id */
    uint64_t sequence;
    uint8_t *body;         /* NULL while it is paged out */
    uint64_t payload_hash; /* set while it is paged out */
    struct list_node in_bodies;
    uint32_t locks;   /* those that need the body to stay in memory */
    uint32_t sending; /* of them, outboxes */
};

enum { BK_LARGE_BODY_BYTES = 512 };

/* Borrows from message. */
struct bk_content bk_message_content(struct bk_message *message);

/* A new reference to content's copy, which is made on the first call. */
struct bk_message *bk_message_keep(struct bk_base *base, struct bk_content *content);
/* A copy of its own, with one reference. */
struct bk_message *bk_message_new(struct bk_base *base, const struct bk_content *content);
/* The same, to be stored under record_id. */
struct bk_message *bk_message_new_as(struct bk_base *base, const struct bk_content *content,
                                     uint64_t record_id);
/* Keep a body in memory, and let it be paged out again. They accept any message. */
void bk_message_lock(struct bk_base *base, struct bk_message *message);
void bk_message_unlock(struct bk_base *base, struct bk_message *message);
/* For a large one without its body, and with. */
void bk_message_set_body(struct bk_base *base, struct bk_message *message, struct bytes properties,
                         struct bytes payload);
void bk_message_drop_body(struct bk_base *base, struct bk_message *message);
void bk_message_unref(struct bk_base *base, struct bk_message *message);
/* Ends the routing of content that did not come from bk_message_content(). */
void bk_message_release(struct bk_base *base, struct bk_content *content);

/* What the limits on bytes count: the memory that the copy takes, or would. */
size_t bk_message_size_of(const struct bk_content *content);

static inline size_t bk_message_size(const struct bk_message *message)
{
    return sizeof *message + message->topic_len + message->properties_len + message->payload_len +
           message->sender_len + message->sender_name_len + message->path_len;
}

static inline struct bytes bk_message_topic(const struct bk_message *message)
{
    return bytes_of(message->data + message->extra_len, message->topic_len);
}

static inline struct bk_message_extra *bk_message_extra(const struct bk_message *message)
{
    return (void *)message->data;
}

static inline struct bk_message *bk_message_of_body(const struct list_node *in_bodies)
{
    return CONTAINER_OF(CONTAINER_OF(in_bodies, struct bk_message_extra, in_bodies),
                        struct bk_message, data);
}

static inline size_t bk_message_body_len(const struct bk_message *message)
{
    return (size_t)message->properties_len + message->payload_len;
}

static inline uint64_t bk_message_record_id(const struct bk_message *message)
{
    return message->extra_len ? bk_message_extra(message)->record_id : message->id;
}

/* Its place in the order that all nodes of a cluster share. One that is older than the cluster, or
 * has none, has its id. */
static inline uint64_t bk_message_sequence(const struct bk_message *message)
{
    uint64_t sequence = message->extra_len ? bk_message_extra(message)->sequence : 0;
    return sequence ? sequence : message->id;
}

static inline bool bk_message_is_paged_out(const struct bk_message *message)
{
    return message->large && !bk_message_extra(message)->body;
}

/* The memory that a message of this size takes for good: less any body that can be paged out. */
static inline size_t bk_message_resident_size(const struct bk_base *base, size_t size,
                                              size_t body_len)
{
    if (body_len < BK_LARGE_BODY_BYTES)
        return size;
    return size + sizeof(struct bk_message_extra) - (base->budget.spills ? body_len : 0);
}
