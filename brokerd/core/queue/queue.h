/* One receiver's ordered backlog. A delivery is one message in one queue. It waits, is sent, and at
 * QoS 2 is released; it is at one stage at a time, except while a caller has taken it out. */
#pragma once

#include "brokerd/core/account/account.h"
#include "brokerd/core/api/receiver_type.h"

/* Stored in broker.db: the values never change. */
enum bk_delivery_flag {
    BK_DELIVERY_QOS = 0x03,
    BK_DELIVERY_RETAIN = 0x04,
    BK_DELIVERY_GRANTED_SHIFT = 3, /* two bits */
};

struct bk_delivery {
    struct bk_delivery *next;
    struct bk_message *message; /* NULL once it is released */
    struct bk_origin *origin;   /* or NULL */
    uint64_t id;
    uint32_t identifiers_len : 30;
    uint32_t has_topic : 1;        /* it follows the identifiers, after its length as a uint16_t */
    uint32_t stored_at_origin : 1; /* its own queue is not stored, but that one is */
    uint16_t packet_id;            /* 0 until it is sent */
    uint8_t flags;
    uint8_t block_offset; /* in units of 8 bytes */
    uint8_t identifiers[];
};

enum bk_stage {
    BK_STAGE_WAITING,
    BK_STAGE_RESEND,   /* in flight, but not since the receiver last came online */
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

/* What a queue holds only while it is not empty. */
struct bk_queue_lists {
    struct bk_queue *queue;
    struct bk_stage_list stages[BK_STAGE_COUNT];
    struct bk_waiting_qos0 qos0;
    /* Where the next delivery is made, by whether it has a QoS. Evicting QoS 0 would free nothing
     * of a block that it shared with the others. */
    struct bk_delivery_block *blocks[2];
    struct heap_node by_size;
    uint16_t free_packet_ids; /* how many after the last are known to be unused */
};

/* Embedded in each session, so it is kept small. */
struct bk_queue {
    struct bk_account *account;
    struct bk_queue_lists *lists; /* NULL while nothing waits or is in flight */
    uint64_t id : 47;             /* of its session's record */
    uint64_t durable : 1;         /* its deliveries at QoS 1 and 2 are stored */
    uint64_t last_packet_id : 16;
};

/* A queue that hands its messages on to other queues, and takes back those that they do not
 * finish: a shared group's. */
struct bk_origin {
    struct bk_queue *queue; /* NULL once that has ended */
    uint32_t refs;          /* its maker, and the deliveries that came from it */
};

struct bk_queues {
    struct bk_base *base;
    struct bk_accounts *accounts;
    /* Told of every message that a queue loses. */
    void (*lost)(struct bk_queues *queues, struct bk_queue *queue, enum reason why,
                 struct bytes topic);
};

struct bk_origin *bk_origin_new(struct bk_queue *queue);
/* Its queue ends. It lives on for the deliveries that still refer to it. */
void bk_origin_end(struct bk_origin *origin);

/* Takes its own references; content is NULL for a released one. It is at no stage, and not stored.
 */
struct bk_delivery *bk_delivery_new(struct bk_queues *queues, struct bk_queue *queue,
                                    struct bk_content *content,
                                    const struct bk_delivery_options *options);
/* Only for settle.c, through which every message leaves. */
void bk_delivery_free(struct bk_queues *queues, struct bk_queue *queue, struct bk_delivery *d);

/* These move deliveries, with no regard to limits or the store. */
void bk_queue_append(struct bk_queues *queues, struct bk_queue *queue, enum bk_stage stage,
                     struct bk_delivery *d);
/* Takes out the one after previous, or the first if that is NULL. */
struct bk_delivery *bk_queue_take(struct bk_queues *queues, struct bk_queue *queue,
                                  enum bk_stage stage, struct bk_delivery *previous);
/* Takes out the one with this packet id; NULL if it is not at that stage. */
struct bk_delivery *bk_queue_take_id(struct bk_queues *queues, struct bk_queue *queue,
                                     enum bk_stage stage, uint16_t packet_id);
/* Frees the lists if they are empty. */
void bk_queue_tidy(struct bk_queues *queues, struct bk_queue *queue);

/* One that no delivery in flight has. Fewer than 65,535 are. */
uint16_t bk_queue_next_packet_id(struct bk_queues *queues, struct bk_queue *queue);

static inline uint8_t bk_delivery_qos(const struct bk_delivery *d)
{
    return d->flags & BK_DELIVERY_QOS;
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

/* With only the members that the flags hold. */
static inline struct bk_delivery_options bk_delivery_unpack(uint8_t flags)
{
    return (struct bk_delivery_options){ .qos = flags & BK_DELIVERY_QOS,
                                         .granted = flags >> BK_DELIVERY_GRANTED_SHIFT,
                                         .retain = flags & BK_DELIVERY_RETAIN };
}

static inline struct bk_delivery_options bk_delivery_options(const struct bk_delivery *d)
{
    struct bk_delivery_options options = bk_delivery_unpack(d->flags);
    options.identifiers = bytes_of(d->identifiers, d->identifiers_len);
    options.topic = bk_delivery_topic(d);
    options.origin = d->origin;
    return options;
}

/* Whether it would go back to its origin if its queue ended. QoS 2 that has been sent must not go
 * to a second member of a group (MQTT-4.8.2-5). */
static inline bool bk_delivery_can_return(const struct bk_delivery *d)
{
    return d->origin && d->origin->queue && d->message &&
           (!d->packet_id || bk_delivery_qos(d) == 1);
}

static inline struct bk_delivery *bk_queue_first(const struct bk_queue *queue, enum bk_stage stage)
{
    return queue->lists ? queue->lists->stages[stage].first : NULL;
}

static inline size_t bk_queue_count(const struct bk_queue *queue, enum bk_stage stage)
{
    return queue->lists ? queue->lists->stages[stage].count : 0;
}

static inline size_t bk_queue_bytes(const struct bk_queue *queue, enum bk_stage stage)
{
    return queue->lists ? queue->lists->stages[stage].bytes : 0;
}

/* Those that count towards the receiver's window. */
static inline size_t bk_queue_window_count(const struct bk_queue *queue)
{
    return bk_queue_count(queue, BK_STAGE_SENT) + bk_queue_count(queue, BK_STAGE_RELEASED);
}

static inline size_t bk_queue_flight_count(const struct bk_queue *queue)
{
    return bk_queue_count(queue, BK_STAGE_RESEND) + bk_queue_window_count(queue);
}

static inline size_t bk_queue_flight_bytes(const struct bk_queue *queue)
{
    return bk_queue_bytes(queue, BK_STAGE_RESEND) + bk_queue_bytes(queue, BK_STAGE_SENT);
}
