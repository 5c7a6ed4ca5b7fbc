/* The records of deliveries. Each call does nothing for one that is not stored: at QoS 0, in a
 * queue that is not durable, or without persistence.
 *
 * A restart ends a clean session, which then owes its shared group what it has not acknowledged.
 * So while it holds a message of a stored group, that is stored as still in the group's queue. */
#pragma once

#include "brokerd/core/queue/queue.h"

/* For a new one. */
void bk_records_create(struct bk_queues *queues, const struct bk_queue *queue,
                       struct bk_delivery *d);
/* One that has waited has been given its packet id, and is about to be appended as sent. */
void bk_records_sent(struct bk_queues *queues, const struct bk_queue *queue, struct bk_delivery *d);
/* Its packet id has been taken back. */
void bk_records_update(struct bk_queues *queues, const struct bk_queue *queue,
                       const struct bk_delivery *d);

/* It has let go of this message. */
void bk_records_released(struct bk_queues *queues, const struct bk_queue *queue,
                         struct bk_delivery *d, struct bk_message *message);
void bk_records_delete(struct bk_queues *queues, const struct bk_queue *queue,
                       struct bk_delivery *d);

/* Stores or deletes all of a queue's. Needs a journal. */
void bk_records_set_durable(struct bk_queues *queues, struct bk_queue *queue, bool durable);
/* Writes them all again, into a store that is empty. */
void bk_records_rewrite(struct bk_queues *queues, const struct bk_queue *queue);
