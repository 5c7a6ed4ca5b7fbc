#include "brokerd/core/queue/evict.h"

#include "brokerd/core/account/limits.h"
#include "brokerd/core/queue/backlog.h"
#include "brokerd/core/queue/settle.h"

static struct bk_queue_lists *lists_of(const struct heap_node *node, enum bk_resource resource)
{
    return node ? CONTAINER_OF(node - resource, struct bk_queue_lists, in_account) : NULL;
}

static uint64_t weigh_queue(const struct heap_node *node, const void *queues)
{
    return bk_queue_eviction_weight(queues, lists_of(node, BK_QUEUED_BYTES));
}

static uint64_t weigh_qos0(const struct heap_node *node, const void *queues)
{
    (void)queues;
    return lists_of(node, BK_QOS0_BYTES)->stages[BK_STAGE_QOS0].bytes;
}

/* Of the owner who holds most of by, the queue that gives up resource first. */
static struct bk_queue_lists *payer(struct bk_queues *queues, enum bk_resource by,
                                    enum bk_resource resource)
{
    struct bk_account *account;
    if (!bk_accounts_largest(queues->accounts, by, &account, 1))
        return NULL;
    return lists_of(bk_ranking_top(&account->holders[resource],
                                   resource == BK_QOS0_BYTES ? weigh_qos0 : weigh_queue, queues),
                    resource);
}

struct bk_queue_lists *bk_evict_first_to_pay(struct bk_queues *queues)
{
    return payer(queues, BK_QUEUED_BYTES, BK_QUEUED_BYTES);
}

/* By how much the queues would be over their total with size more, leaving aside QoS 0 and what is
 * about to be deleted. */
static uint64_t excess(const struct bk_queues *queues, size_t size)
{
    const uint64_t *total = queues->accounts->total;
    uint64_t limit = queues->base->budget.queued;
    /* The blocks that QoS 0 is cut from are never more than half empty. */
    uint64_t qos0 = total[BK_QOS0_BYTES] + total[BK_QOS0_BYTES] / 2;
    uint64_t held = total[BK_QUEUED_BYTES] + size;
    uint64_t allowed = limit + qos0 + queues->discarded_pinned_bytes;
    return limit && held > allowed ? held - allowed : 0;
}

void bk_evict_first(struct bk_queues *queues, struct bk_queue *queue, enum bk_stage stage,
                    enum reason why)
{
    struct bk_delivery *d = bk_queue_take(queues, queue, stage, NULL);
    /* The far end may hold the packet id of one that it was sent at QoS 2. */
    bool releases = d->packet_id && bk_delivery_qos(d) == 2;
    bk_settle(queues, queue, d, why, releases ? BK_HOLD_PACKET_ID : BK_FREE_PACKET_ID);
    if (stage == BK_STAGE_HEAD && bk_queue_starts_on_disk(queue))
        bk_backlog_want(queues, queue->lists->backlog);
}

bool bk_evict_one(struct bk_queues *queues, struct bk_queue *queue, enum reason why)
{
    enum bk_stage stage = bk_queue_first(queue, BK_STAGE_QOS0) ? BK_STAGE_QOS0 : BK_STAGE_HEAD;
    if (bk_queue_first(queue, stage)) {
        bk_evict_first(queues, queue, stage, why);
        return true;
    }
    if (queue->lists && queue->lists->backlog)
        bk_backlog_want(queues, queue->lists->backlog);
    return false;
}

/* False if it cannot pay now. */
static bool pay(struct bk_queues *queues, struct bk_queue_lists *lists)
{
    struct bk_queue *queue = lists->queue;
    if (bk_queue_starts_on_disk(queue) && !bk_queue_first(queue, BK_STAGE_QOS0) &&
        !lists->backlog->sum.returnable &&
        bk_backlog_weight(lists->backlog->sum) + lists->backlog->sum.pinned_bytes <=
            excess(queues, 0)) {
        bk_backlog_discard(queues, queue, REASON_TOTAL_QUEUE_FULL);
    } else if (lists->waiting) {
        lists->owes = !bk_evict_one(queues, queue, REASON_TOTAL_QUEUE_FULL);
        if (lists->owes)
            return false;
    } else if (bk_queue_absent_since_ms(queues, queue) != BK_NEVER &&
               bk_queue_first(queue, BK_STAGE_RESEND)) {
        bk_evict_first(queues, queue, BK_STAGE_RESEND, REASON_TOTAL_QUEUE_FULL);
    } else {
        return false;
    }
    bk_queue_tidy(queues, queue);
    return true;
}

/* An eighth of the total is left to the QoS 0 of those who do not hold most. */
static struct bk_queue_lists *qos0_payer(struct bk_queues *queues)
{
    const struct bk_budget *budget = &queues->base->budget;
    uint64_t qos0 = queues->accounts->total[BK_QOS0_BYTES];
    if (!qos0 || !bk_evict_due(queues))
        return NULL;
    struct bk_queue_lists *lists =
        qos0 > budget->qos0 ? NULL : payer(queues, BK_QUEUED_BYTES, BK_QOS0_BYTES);
    if (!lists && (qos0 > budget->qos0 || qos0 > budget->queued / 8))
        lists = payer(queues, BK_QOS0_BYTES, BK_QOS0_BYTES);
    return lists;
}

void bk_evict_for_totals(struct bk_queues *queues)
{
    struct bk_queue_lists *lists;
    while ((lists = qos0_payer(queues))) {
        struct bk_queue *queue = lists->queue;
        bk_evict_first(queues, queue, BK_STAGE_QOS0, REASON_TOTAL_QUEUE_FULL);
        bk_queue_tidy(queues, queue);
    }
    while (excess(queues, 0) && (lists = bk_evict_first_to_pay(queues)) && pay(queues, lists))
        continue;
}

bool bk_evict_would_pay(struct bk_queues *queues, const struct bk_queue *queue, size_t size)
{
    return bk_queue_waiting(queue) && excess(queues, size) &&
           bk_evict_first_to_pay(queues) == queue->lists;
}

/* One message that is larger than the whole limit may still be delivered. */
struct bk_queue *bk_evict_hoarder(struct bk_queues *queues)
{
    struct bk_queue_lists *lists = excess(queues, 0) ? bk_evict_first_to_pay(queues) : NULL;
    if (!lists || lists->waiting || bk_queue_absent_since_ms(queues, lists->queue) != BK_NEVER)
        return NULL;
    const struct bk_delivery *first = lists->stages[BK_STAGE_SENT].first
                                          ? lists->stages[BK_STAGE_SENT].first
                                          : lists->stages[BK_STAGE_RESEND].first;
    return excess(queues, 0) > bk_delivery_size(first) ? lists->queue : NULL;
}

enum reason bk_evict_owed(struct bk_queues *queues, struct bk_queue *queue)
{
    struct bk_queue_lists *lists = queue->lists;
    lists->overfull = lists->overfull && bk_evict_over_own_limits(queues, queue, 0, 0);
    if (lists->overfull)
        return REASON_QUEUE_FULL;
    /* It pays for all that came meanwhile, so long as its owner is the one to pay. */
    struct bk_account *largest = NULL;
    if (lists->owes && excess(queues, 0))
        bk_accounts_largest(queues->accounts, BK_QUEUED_BYTES, &largest, 1);
    lists->owes = largest == lists->account;
    return lists->owes ? REASON_TOTAL_QUEUE_FULL : REASON_NONE;
}

uint64_t bk_evict_excess(const struct bk_queues *queues, const struct bk_queue *queue)
{
    const struct bk_queue_lists *lists = queue->lists;
    uint64_t bytes = lists->owes ? excess(queues, 0) : 0;
    uint64_t fill = lists->overfull ? bk_queue_fill(queues, lists) + 1 : 0;
    return fill > 1000 ? bk_most(bytes, lists->waiting_bytes / fill * (fill - 1000) + 1) : bytes;
}

void bk_evict_what_is_owed(struct bk_queues *queues, struct bk_queue *queue)
{
    for (enum reason why; (why = bk_evict_owed(queues, queue)) && bk_evict_one(queues, queue, why);)
        continue;
}
