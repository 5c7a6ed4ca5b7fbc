/* Brings chunks back from a backlog into the head of its queue, where their messages are stored one
 * by one again. A backlog whose queue has ended is read the same way, to delete it. */
#pragma once

#include "brokerd/core/queue/backlog.h"

/* The receiver is taking messages: reads on before its head runs out. */
static inline void bk_refill_ahead(struct bk_queues *queues, struct bk_queue *queue)
{
    const struct bk_queue_lists *lists = queue->lists;
    uint64_t window = queues->base->budget.window;
    if (lists && lists->backlog &&
        (!lists->stages[BK_STAGE_HEAD].first ||
         (lists->stages[BK_STAGE_HEAD].bytes < window / 16 && queues->window_bytes < window / 2)))
        bk_backlog_want(queues, lists->backlog);
}

/* Takes what a read has found: encoded chunks, as store/reads.h describes. May free backlog. */
void bk_refill(struct bk_queues *queues, struct bk_backlog *backlog, struct bytes chunks);
