/* The part of a queue that is on disk. Its messages have consecutive positions, and are stored in
 * chunks: rows that are named by the backlog and the position of their first message. However long
 * it is, it takes this one struct in memory, and a start reads only its record.
 *
 * spill.h writes chunks, and refill.h reads them back. */
#pragma once

#include "brokerd/core/queue/queue.h"

/* What some of a backlog's messages come to. */
struct bk_backlog_sum {
    uint64_t count;
    uint64_t bytes;        /* by bk_delivery_size() */
    uint64_t pinned_bytes; /* of those, what is stored elsewhere; see pins.h */
    uint64_t returnable;   /* of count, those that came from an origin */
};

struct bk_backlog {
    struct table_node by_id;
    struct list_node in_all;
    struct list_node in_wanted;
    struct list_node in_refilled;
    uint64_t refilled_bytes; /* of its head, when that was last added to */
    struct bk_queue *queue;  /* NULL once that has ended, while its chunks are being deleted */
    uint64_t session;        /* that queue's id */
    uint64_t first;          /* the position of its first message */
    struct bk_backlog_sum sum;
    uint64_t
        last_id; /* of its last delivery; those of the head are lower, and of the tail higher */
    uint64_t last_origin_id;
    /* Of its first message, while the head is empty and no read is due. */
    uint64_t oldest_id;
    int64_t oldest_utc_ms;
    int64_t expires_ms;
    uint64_t front_mark; /* the change that last put chunks in front */
    uint32_t id;
    bool reading;
};

/* An empty one, for a queue without. NULL if there are as many as there can be. */
struct bk_backlog *bk_backlog_new(struct bk_queues *queues, struct bk_queue *queue);
/* queue is NULL for one that is to be deleted. The deliveries of its queue have been restored. */
void bk_backlog_restore(struct bk_queues *queues, struct bk_queue *queue,
                        const struct bk_record *record);
/* For one that is empty. Its queue's tail joins the head. */
void bk_backlog_end(struct bk_queues *queues, struct bk_backlog *backlog);
/* Ends the queue's backlog at once, and has its chunks deleted. What cannot go back to its origin
 * is lost for the given reason. */
void bk_backlog_discard(struct bk_queues *queues, struct bk_queue *queue, enum reason why);
/* Frees those that were discarded, without a record. No read is under way. */
void bk_backlog_forget_all(struct bk_queues *queues);

/* These keep the counts of its queue and its account in step. */
void bk_backlog_add(struct bk_queues *queues, struct bk_backlog *backlog,
                    struct bk_backlog_sum sum);
void bk_backlog_subtract(struct bk_queues *queues, struct bk_backlog *backlog,
                         struct bk_backlog_sum sum);
void bk_backlog_store(struct bk_queues *queues, const struct bk_backlog *backlog, bool created);
void bk_backlog_rewrite_all(struct bk_queues *queues);
/* Its head has been filled from the disk, or has been written back. */
void bk_backlog_note_head(struct bk_queues *queues, struct bk_backlog *backlog);
/* Has its first chunks read, unless that is under way. */
void bk_backlog_want(struct bk_queues *queues, struct bk_backlog *backlog);

/* The message that has been in a queue longest, sent or not. The id is 0 without one. */
struct bk_oldest {
    uint64_t id;
    int64_t created_utc_ms;
};
struct bk_oldest bk_backlog_oldest(const struct bk_queue *queue);

static inline uint64_t bk_backlog_chunk_id(const struct bk_backlog *backlog, uint64_t position)
{
    return (uint64_t)backlog->id << BK_POSITION_BITS | position;
}

/* What it adds to maxTotalQueuedBytes. */
static inline uint64_t bk_backlog_weight(struct bk_backlog_sum sum)
{
    return sum.bytes - sum.pinned_bytes + sum.count * sizeof(struct bk_delivery);
}
