/* Who loses a message when a limit is reached. For a total it is the owner who holds most, and of
 * its queues the one whose client has been away longest, or else the longest. QoS 0 goes first, and
 * never displaces a higher QoS.
 *
 * A queue whose oldest message is on disk cannot lose it at once. It notes that it owes, and pays
 * when that chunk has been read, which happens in the commit that the publisher waits for. */
#pragma once

#include "brokerd/core/queue/queue.h"

/* Whether this much more breaks the queue's own limits. */
static inline bool bk_evict_over_own_limits(const struct bk_queues *queues,
                                            const struct bk_queue *queue, int64_t count,
                                            int64_t bytes)
{
    const struct broker_settings *settings = &queues->base->settings;
    return bk_exceeds(bk_queue_waiting(queue) + (uint64_t)count, settings->max_queued_messages) ||
           bk_exceeds(bk_queue_waiting_bytes(queue) + bk_queue_flight_bytes(queue) +
                          (uint64_t)bytes,
                      settings->max_queued_bytes);
}

/* Drops the first at a stage, and keeps the lists. */
void bk_evict_first(struct bk_queues *queues, struct bk_queue *queue, enum bk_stage stage,
                    enum reason why);
/* Drops the oldest that waits at QoS 0 or, without any, the oldest. False if that is on disk; it is
 * then asked for. */
bool bk_evict_one(struct bk_queues *queues, struct bk_queue *queue, enum reason why);

/* Evicts until the totals hold, as far as that can be done now. */
void bk_evict_for_totals(struct bk_queues *queues);
/* NULL if no queue holds anything. */
struct bk_queue_lists *bk_evict_first_to_pay(struct bk_queues *queues);
/* Whether queue is the one that would pay if the queues held this much more. */
bool bk_evict_would_pay(struct bk_queues *queues, const struct bk_queue *queue, size_t size);
/* The queue whose receiver must go offline, because it is the one to pay and has nothing but
 * messages in flight; or NULL. */
struct bk_queue *bk_evict_hoarder(struct bk_queues *queues);

/* Why its oldest message must go, or REASON_NONE; and about how many bytes must. */
enum reason bk_evict_owed(struct bk_queues *queues, struct bk_queue *queue);
uint64_t bk_evict_excess(const struct bk_queues *queues, const struct bk_queue *queue);
/* After a read. */
void bk_evict_what_is_owed(struct bk_queues *queues, struct bk_queue *queue);

static inline bool bk_evict_due(const struct bk_queues *queues)
{
    const uint64_t *total = queues->accounts->total;
    return bk_exceeds(total[BK_QUEUED_BYTES], queues->base->budget.queued) ||
           total[BK_QOS0_BYTES] > queues->base->budget.qos0;
}
