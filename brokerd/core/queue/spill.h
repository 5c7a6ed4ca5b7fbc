/* Moves waiting messages into their queues' backlogs, so that all heads and tails together stay
 * within queueWindowBytes. A receiver that keeps up never gets a backlog. */
#pragma once

#include "brokerd/core/queue/queue.h"

/* One more waits in this queue. It has enough for a chunk if it has a backlog or an absent client;
 * otherwise its messages stay in memory for as long as the window has room. */
static inline void bk_spill_notice(struct bk_queues *queues, struct bk_queue_lists *lists)
{
    const struct bk_stage_list *last =
        &lists->stages[lists->backlog ? BK_STAGE_TAIL : BK_STAGE_HEAD];
    if (last->bytes >= queues->base->budget.chunk && queues->base->journal &&
        !list_linked(&lists->in_overdue) &&
        (lists->backlog || bk_queue_absent_since_ms(queues, lists->queue) != BK_NEVER))
        list_append(&queues->overdue, &lists->in_overdue);
}

/* Writes chunks while they are due and the store keeps up. for_publisher writes one even if the
 * store is behind, which is what slows that publisher down. It is called once a message is in all
 * its queues, so that they can share it. */
void bk_spill(struct bk_queues *queues, bool for_publisher);

static inline bool bk_spill_due(const struct bk_queues *queues)
{
    return queues->overdue.first || queues->window_bytes > queues->base->budget.window;
}
