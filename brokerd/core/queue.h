/* A session's deliveries, and the limits on them. */
#pragma once

#include "brokerd/core/session.h"

/* Stored in broker.db: the values never change. */
enum bk_delivery_flag {
    BK_DELIVERY_QOS = 0x03,
    BK_DELIVERY_RETAIN = 0x04,
    BK_DELIVERY_GRANTED_SHIFT = 3, /* two bits: the subscription's QoS, which the ACL may ask for */
};

/* How one message goes to one receiver. */
struct bk_terms {
    uint8_t flags;
    struct bytes identifiers; /* subscription identifiers, encoded as properties */
    struct bk_group *group;   /* that chose this receiver, or NULL */
    struct bytes topic;       /* if not empty, what this receiver gets in place of the message's */
};

struct bk_delivery {
    struct bk_delivery *next;
    struct bk_message *message; /* NULL once only the PUBREL is left */
    struct bk_group *group;
    uint64_t id;
    uint32_t identifiers_len : 30;
    uint32_t has_topic : 1; /* it follows the identifiers, after its length as a uint16_t */
    uint32_t on_loan : 1;   /* its session is not stored, so it is stored as its group's */
    uint16_t packet_id;
    uint8_t flags;
    uint8_t block_offset; /* in units of 8 bytes */
    uint8_t identifiers[];
};

enum bk_stage {
    BK_STAGE_WAITING,
    BK_STAGE_RESEND,   /* in flight, but not yet on this connection */
    BK_STAGE_SENT,     /* awaits PUBACK or PUBREC */
    BK_STAGE_RELEASED, /* awaits PUBCOMP */
    BK_STAGE_COUNT,
};

struct bk_stage_list {
    struct bk_delivery *first;
    struct bk_delivery *last;
    size_t count;
    size_t bytes;
};

/* The waiting deliveries at QoS 0, which are the first to be evicted. */
struct bk_waiting_qos0 {
    size_t count;
    size_t bytes;
    struct bk_delivery *after; /* they all come after this one, if it is set */
};

struct bk_queue {
    struct bk_session *session;
    struct bk_stage_list stages[BK_STAGE_COUNT];
    struct bk_waiting_qos0 qos0;
    /* Where the next delivery is made, by whether it has a QoS. Evicting QoS 0 would free nothing
     * of a block that it shared with the others. */
    struct bk_delivery_block *blocks[2];
    struct heap_node by_size;
};

static inline uint8_t bk_delivery_flags(uint8_t qos, uint8_t granted, bool retain)
{
    return (uint8_t)((qos < granted ? qos : granted) | (retain ? BK_DELIVERY_RETAIN : 0) |
                     granted << BK_DELIVERY_GRANTED_SHIFT);
}

static inline struct bytes bk_delivery_topic(const struct bk_delivery *d)
{
    const uint8_t *end = d->identifiers + d->identifiers_len;
    uint16_t len;
    if (!d->has_topic)
        return BYTES("");
    memcpy(&len, end, sizeof len);
    return bytes_of(end + sizeof len, len);
}

static inline struct bk_terms bk_delivery_terms(const struct bk_delivery *d)
{
    return (struct bk_terms){ d->flags, bytes_of(d->identifiers, d->identifiers_len), d->group,
                              bk_delivery_topic(d) };
}

/* Takes its own references; content may be NULL. It is in no list yet, and not stored. */
struct bk_delivery *bk_delivery_new(struct bk_core *core, struct bk_session *session,
                                    struct bk_content *content, const struct bk_terms *terms);
/* Whether it would go back to a shared group if its session ended. */
bool bk_delivery_can_return(const struct bk_delivery *d);
/* Frees one that has left session's queue, and deletes its record. */
void bk_delivery_free(struct bk_core *core, struct bk_session *session, struct bk_delivery *d);

/* These move deliveries, with no regard to limits or the store. */
void bk_queue_append(struct bk_core *core, struct bk_session *session, enum bk_stage stage,
                     struct bk_delivery *d);
/* Removes the one after previous, or the first if that is NULL. */
struct bk_delivery *bk_queue_take(struct bk_core *core, struct bk_session *session,
                                  enum bk_stage stage, struct bk_delivery *previous);
/* Removes the one with this packet id, if it is at that stage. */
struct bk_delivery *bk_queue_take_id(struct bk_core *core, struct bk_session *session,
                                     enum bk_stage stage, uint16_t packet_id);
/* Its client has gone: what was sent is to be sent again, and QoS 0 waits no longer. */
void bk_queue_suspend(struct bk_core *core, struct bk_session *session);
/* Lets go of the queue's memory if it is empty. */
void bk_queue_tidy(struct bk_core *core, struct bk_session *session);

/* Makes content wait, within the limits; whatever that costs is counted as dropped. QoS 0
 * is evicted first, and never evicts a higher QoS. */
void bk_queue_push(struct bk_core *core, struct bk_session *session, struct bk_content *content,
                   const struct bk_terms *terms);
/* Drops the first delivery at a stage. */
void bk_queue_drop_first(struct bk_core *core, struct bk_session *session, enum bk_stage stage,
                         enum reason why);
/* Evicts QoS 0, from the queues that have most of it, until maxTotalQueuedBytes has room for size
 * more bytes or none waits. */
void bk_queue_evict_qos0(struct bk_core *core, size_t size);
/* Does that, and then evicts from the largest queues until the limit holds or nothing waits. */
void bk_queue_enforce_total(struct bk_core *core);
/* Empties it for good. Unacknowledged QoS 1 from a shared group goes back there. */
void bk_queue_discard(struct bk_core *core, struct bk_session *session, enum reason why);

static inline struct bk_delivery *bk_queue_first(const struct bk_session *s, enum bk_stage stage)
{
    return s->queue ? s->queue->stages[stage].first : NULL;
}

static inline size_t bk_queue_count(const struct bk_session *s, enum bk_stage stage)
{
    return s->queue ? s->queue->stages[stage].count : 0;
}

static inline size_t bk_queue_bytes(const struct bk_session *s, enum bk_stage stage)
{
    return s->queue ? s->queue->stages[stage].bytes : 0;
}

static inline size_t bk_queue_flight_count(const struct bk_session *s)
{
    return bk_queue_count(s, BK_STAGE_RESEND) + bk_queue_count(s, BK_STAGE_SENT) +
           bk_queue_count(s, BK_STAGE_RELEASED);
}

static inline size_t bk_queue_flight_bytes(const struct bk_session *s)
{
    return bk_queue_bytes(s, BK_STAGE_RESEND) + bk_queue_bytes(s, BK_STAGE_SENT);
}
