/* One receiver's messages, in order. A delivery is one message in one queue. It waits, is sent, and
 * at QoS 2 is released; it is at one stage at a time, except while a caller has taken it out.
 *
 * What waits at QoS 1 and 2 is a head in memory, then perhaps a backlog on disk (backlog.h), and
 * behind a backlog a tail in memory. QoS 0 waits beside them, and ids give the order among all. */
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
    BK_STAGE_HEAD,
    BK_STAGE_TAIL,
    BK_STAGE_QOS0,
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

/* What a queue holds only while it is not empty. */
struct bk_queue_lists {
    struct bk_queue *queue;
    struct bk_stage_list stages[BK_STAGE_COUNT];
    /* Every message needs the last stages and the next few members, so they lie together. */
    struct bk_account *account; /* that is charged for all this; a reference */
    uint64_t waiting;           /* messages, in memory and on disk */
    uint64_t waiting_bytes;
    /* Where the next delivery is made, by whether it has a QoS. Evicting QoS 0 would free nothing
     * of a block that it shared with the others. */
    struct bk_delivery_block *blocks[2];
    uint64_t block_bytes;     /* of all its blocks */
    uint16_t free_packet_ids; /* how many after the last are known to be unused */
    /* It must lose messages, to its own limits or to the total, once they have been read back. */
    bool overfull;
    bool owes;
    struct heap_node in_account[BK_QOS0_BYTES + 1]; /* its places among its account's holders */
    struct bk_backlog *backlog;                     /* or NULL */
    struct heap_node by_window;
    struct heap_node by_length;
    struct heap_node by_fill;
    struct list_node in_overdue;
};

/* Embedded in each session, so it is kept small. */
struct bk_queue {
    struct bk_account *account;
    struct bk_queue_lists *lists; /* NULL while nothing waits or is in flight */
    uint64_t id : 46;             /* of its session's record */
    uint64_t is_origin : 1;
    uint64_t durable : 1; /* its deliveries at QoS 1 and 2 are stored */
    uint64_t last_packet_id : 16;
};

/* A queue that hands its messages on to other queues, and takes back those that they do not
 * finish: a shared group's. */
struct bk_origin {
    struct table_node by_id;
    struct bk_queue *queue; /* NULL once that has ended */
    uint32_t refs;          /* its maker, and the deliveries that came from it */
};

struct bk_queues;

/* What the queues ask of the layers above. */
struct bk_queue_handler {
    /* Told of every message that a queue loses. queue is NULL for one that has ended, and topic is
     * empty where the messages were on disk. */
    void (*lost)(struct bk_queues *queues, struct bk_queue *queue, enum reason why,
                 struct bytes topic, uint8_t qos, uint64_t count);
    /* Messages have been read back for it. */
    void (*refilled)(struct bk_queues *queues, struct bk_queue *queue);
    /* When its client left; BK_NEVER if it has not, or is no client's. */
    int64_t (*absent_since_ms)(const struct bk_queue *queue);
};

struct bk_queues {
    struct bk_base *base;
    struct bk_accounts *accounts;
    const struct bk_queue_handler *handler;
    /* Of the origins: who pays for one's queue, since when all that it serves are away, and how
     * it takes back an unfinished message. */
    struct bk_account *(*payer)(const struct bk_queue *queue);
    int64_t (*deserted_since_ms)(const struct bk_queue *queue);
    void (*give_back)(struct bk_origin *origin, struct bk_content *content);
    struct table origins;
    const void *prefetched[BK_STAGE_COUNT]; /* the block that was last taken from */

    /* Rankings of the queues in which anything waits: by the bytes that could go to disk next, by
     * all bytes, and by bk_queue_fill(). */
    struct heap by_window;
    struct heap by_length;
    struct heap by_fill;
    uint64_t window_bytes; /* of all heads and tails */
    struct list overdue;   /* queues with enough for a chunk on disk */
    bool may_spill;        /* not until the receivers have seen what was restored */

    struct table backlogs;
    struct list all_backlogs;
    uint32_t last_backlog_id;
    struct list wanted;   /* backlogs that are to be read next */
    struct list refilled; /* those with a head; the one that has not been read for longest first */
    uint64_t refilled_bytes;
    bool just_read;    /* the receivers have not had their turn since the last round of reads */
    bool bodies_first; /* in the last round of reads */
    uint64_t discarded_pinned_bytes; /* that backlogs without a queue still refer to */
    uint64_t disk_bytes;
    struct table pins;
    struct list all_pins;
    uint64_t pin_bytes;
    struct buf chunk; /* of the one that is being written or read */
    struct buf checksums;
};

/* Every queue has ended. */
void bk_queues_deinit(struct bk_queues *queues);

struct bk_origin *bk_origin_new(struct bk_queues *queues, struct bk_queue *queue);
/* Its queue ends. It lives on for the deliveries that still refer to it. */
void bk_origin_end(struct bk_queues *queues, struct bk_origin *origin);
/* By its queue's id; NULL if that has ended. */
struct bk_origin *bk_origin_find(const struct bk_queues *queues, uint64_t id);

/* Made on first use. */
struct bk_queue_lists *bk_queue_lists(struct bk_queues *queues, struct bk_queue *queue);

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
/* Moves all at one stage behind those at another. Both are the head or the tail, or in flight. */
void bk_queue_splice(struct bk_queue_lists *lists, enum bk_stage from, enum bk_stage to);
/* What has been sent is to be sent again. */
void bk_queue_rewind(struct bk_queue *queue);
/* Call when more waits on disk, when its client has left, and when the limits have changed. */
void bk_queue_rank(struct bk_queues *queues, struct bk_queue_lists *lists);
/* Has another account pay for an origin's queue, which is not empty. */
void bk_queue_transfer(struct bk_queues *queues, struct bk_queue_lists *lists,
                       struct bk_account *account);
/* Gives up the room that it keeps for more deliveries. */
void bk_queue_shrink(struct bk_queues *queues, struct bk_queue *queue);
/* Frees the lists if they are empty. */
void bk_queue_tidy(struct bk_queues *queues, struct bk_queue *queue);

/* One that no delivery in flight has. Fewer than 65,535 are. */
uint16_t bk_queue_next_packet_id(struct bk_queues *queues, struct bk_queue *queue);

/* In a cluster, has the other nodes told. sent may be NULL. */
static inline void bk_queue_changed(struct bk_queues *queues, struct bk_queue *queue,
                                    const struct bk_message *sent)
{
    struct bk_replication *replication = queues->base->replication;
    if (replication)
        replication->calls->queue_changed(replication, queue, sent ? bk_message_sequence(sent) : 0);
}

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

/* What the limits on a queue's bytes count for it. */
static inline size_t bk_delivery_size(const struct bk_delivery *d)
{
    return d->message ? bk_message_size(d->message) + d->identifiers_len + bk_delivery_topic(d).len
                      : 0;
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

static inline uint64_t bk_queue_waiting(const struct bk_queue *queue)
{
    return queue->lists ? queue->lists->waiting : 0;
}

static inline uint64_t bk_queue_waiting_bytes(const struct bk_queue *queue)
{
    return queue->lists ? queue->lists->waiting_bytes : 0;
}

/* Whether the oldest message that waits at QoS 1 or 2 is on disk. */
static inline bool bk_queue_starts_on_disk(const struct bk_queue *queue)
{
    return queue->lists && queue->lists->backlog && !bk_queue_first(queue, BK_STAGE_HEAD);
}

/* The delivery that has waited longest. NULL if none waits, or if it may be on disk. */
static inline struct bk_delivery *bk_queue_next(const struct bk_queue *queue)
{
    struct bk_delivery *head = bk_queue_first(queue, BK_STAGE_HEAD);
    struct bk_delivery *qos0 = bk_queue_first(queue, BK_STAGE_QOS0);
    if (!qos0 || bk_queue_starts_on_disk(queue))
        return head;
    return head && head->id < qos0->id ? head : qos0;
}

/* Of one that bk_queue_next() gave. */
static inline enum bk_stage bk_delivery_stage(const struct bk_delivery *d)
{
    return bk_delivery_qos(d) ? BK_STAGE_HEAD : BK_STAGE_QOS0;
}

/* Where a new one waits. */
static inline enum bk_stage bk_queue_last_stage(const struct bk_queue *queue, uint8_t qos)
{
    if (!qos)
        return BK_STAGE_QOS0;
    return queue->lists && queue->lists->backlog ? BK_STAGE_TAIL : BK_STAGE_HEAD;
}

/* Those that count towards the receiver's Receive Maximum. */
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

/* What a released packet id counts as among the bytes in flight: its delivery, and a part of the
 * block that this keeps from being freed. */
enum { BK_RELEASED_BYTES = 256 };

/* For the ranking of an account's queues: the one to lose a message first weighs most. */
uint64_t bk_queue_eviction_weight(const struct bk_queues *queues,
                                  const struct bk_queue_lists *lists);
/* In thousandths of the nearer of its own two limits. */
uint64_t bk_queue_fill(const struct bk_queues *queues, const struct bk_queue_lists *lists);

static inline int64_t bk_queue_absent_since_ms(const struct bk_queues *queues,
                                               const struct bk_queue *queue)
{
    return queue->is_origin ? queues->deserted_since_ms(queue)
                            : queues->handler->absent_since_ms(queue);
}
