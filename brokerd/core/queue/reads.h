/* Gathers what is wanted from the disk, chunks and bodies, into one round of reads for the store,
 * and hands out what that finds. */
#pragma once

#include "brokerd/core/queue/queue.h"

/* At the end of a turn. Does nothing while a round is under way. */
void bk_reads_ask(struct bk_queues *queues);

/* Told of a message whose body is gone, so that those who keep it can let go. */
typedef void bk_unreadable_fn(void *context, struct bk_message *message);
/* The store has answered. False if it could read nothing; the rest is asked for again. */
bool bk_reads_take(struct bk_queues *queues, bk_unreadable_fn *unreadable, void *context);
/* Drops all that is wanted or was asked for. The store has been closed. */
void bk_reads_cancel(struct bk_queues *queues);

static inline bool bk_reads_wanted(const struct bk_queues *queues)
{
    return queues->wanted.first || queues->base->bodies.wanted.len;
}
