#include "brokerd/core/queue/backlog.h"

#include <stdlib.h>

#include "brokerd/core/base/storage.h"
#include "brokerd/core/queue/pins.h"
#include "common/base/mem.h"

/* Leaves room in front for a head that is written after the chunks behind it. */
#define FIRST_POSITION (UINT64_C(1) << 32)

static struct bk_backlog *backlog_of(const struct list_node *node)
{
    return CONTAINER_OF(node, struct bk_backlog, in_all);
}

static bool is_taken(const struct bk_queues *queues, uint32_t id)
{
    struct table_node *n = table_find(&queues->backlogs, bytes_hash(BYTES(""), id));
    while (n && CONTAINER_OF(n, struct bk_backlog, by_id)->id != id)
        n = table_find_next(n);
    return n;
}

static struct bk_backlog *add(struct bk_queues *queues, struct bk_queue *queue, uint32_t id)
{
    struct bk_backlog *backlog = mem_alloc(sizeof *backlog);
    *backlog = (struct bk_backlog){ .queue = queue, .id = id };
    table_insert(&queues->backlogs, &backlog->by_id, bytes_hash(BYTES(""), id));
    list_append(&queues->all_backlogs, &backlog->in_all);
    queues->last_backlog_id = id;
    if (queue)
        bk_queue_lists(queues, queue)->backlog = backlog;
    return backlog;
}

struct bk_backlog *bk_backlog_new(struct bk_queues *queues, struct bk_queue *queue)
{
    if (queues->backlogs.count >= BK_MAX_BACKLOG_ID)
        return NULL;
    uint32_t id = queues->last_backlog_id;
    do
        id = id % BK_MAX_BACKLOG_ID + 1;
    while (is_taken(queues, id));
    struct bk_backlog *backlog = add(queues, queue, id);
    backlog->session = queue->id;
    backlog->first = FIRST_POSITION;
    bk_backlog_store(queues, backlog, true);
    backlog->front_mark = bk_storage_written(queues->base);
    return backlog;
}

static void forget_head(struct bk_queues *queues, struct bk_backlog *backlog)
{
    if (list_linked(&backlog->in_refilled))
        list_remove(&queues->refilled, &backlog->in_refilled);
    queues->refilled_bytes -= backlog->refilled_bytes;
    backlog->refilled_bytes = 0;
}

void bk_backlog_note_head(struct bk_queues *queues, struct bk_backlog *backlog)
{
    forget_head(queues, backlog);
    backlog->refilled_bytes = bk_queue_bytes(backlog->queue, BK_STAGE_HEAD);
    queues->refilled_bytes += backlog->refilled_bytes;
    if (backlog->refilled_bytes)
        list_append(&queues->refilled, &backlog->in_refilled);
}

/* Its deliveries were all restored into the head. */
static void split_off_tail(struct bk_queues *queues, struct bk_queue *queue, uint64_t last_id)
{
    for (size_t left = bk_queue_count(queue, BK_STAGE_HEAD); left; left--) {
        struct bk_delivery *d = bk_queue_take(queues, queue, BK_STAGE_HEAD, NULL);
        bk_queue_append(queues, queue, d->id > last_id ? BK_STAGE_TAIL : BK_STAGE_HEAD, d);
    }
    bk_backlog_note_head(queues, queue->lists->backlog);
}

void bk_backlog_restore(struct bk_queues *queues, struct bk_queue *queue,
                        const struct bk_record *record)
{
    const struct bk_backlog_record *r = &record->backlog;
    struct bk_backlog *backlog = add(queues, queue, (uint32_t)record->id);
    backlog->session = (uint64_t)r->session;
    backlog->first = (uint64_t)r->first;
    backlog->last_id = (uint64_t)r->last_id;
    backlog->last_origin_id = (uint64_t)r->last_group;
    backlog->oldest_id = (uint64_t)r->message;
    backlog->oldest_utc_ms = r->created_ms;
    backlog->expires_ms = r->expires_ms ? r->expires_ms : BK_NEVER;
    bk_backlog_add(queues, backlog,
                   (struct bk_backlog_sum){ (uint64_t)r->count, (uint64_t)r->bytes,
                                            (uint64_t)r->pinned_bytes, (uint64_t)r->returnable });
    if (queue)
        split_off_tail(queues, queue, backlog->last_id);
    else
        bk_backlog_want(queues, backlog);
    if (!queue && r->durable)
        bk_backlog_store(queues, backlog, false);
}

static void count(struct bk_queues *queues, struct bk_queue_lists *lists, struct bk_backlog_sum sum,
                  bool adds)
{
    uint64_t sign = adds ? 1 : UINT64_MAX;
    lists->waiting += sign * sum.count;
    lists->waiting_bytes += sign * sum.bytes;
    queues->base->stats.queued_messages += sign * sum.count;
    queues->disk_bytes += sign * bk_backlog_weight(sum);
    (adds ? bk_account_charge_shared : bk_account_refund_shared)(
        queues->accounts, lists->account, BK_QUEUED_BYTES,
        bk_backlog_weight(sum) + sum.pinned_bytes, bk_backlog_weight(sum));
}

void bk_backlog_add(struct bk_queues *queues, struct bk_backlog *backlog, struct bk_backlog_sum sum)
{
    backlog->sum.count += sum.count;
    backlog->sum.bytes += sum.bytes;
    backlog->sum.pinned_bytes += sum.pinned_bytes;
    backlog->sum.returnable += sum.returnable;
    if (backlog->queue) {
        count(queues, backlog->queue->lists, sum, true);
        bk_queue_rank(queues, backlog->queue->lists);
    } else {
        queues->discarded_pinned_bytes += sum.pinned_bytes;
    }
}

/* The sizes of messages that could not be read are guessed, so the last one takes what is left. */
void bk_backlog_subtract(struct bk_queues *queues, struct bk_backlog *backlog,
                         struct bk_backlog_sum sum)
{
    struct bk_backlog_sum *all = &backlog->sum;
    if (sum.count == all->count) {
        sum = *all;
    } else {
        uint64_t own = bk_least(sum.bytes - sum.pinned_bytes, all->bytes - all->pinned_bytes);
        sum.pinned_bytes = bk_least(sum.pinned_bytes, all->pinned_bytes);
        sum.bytes = own + sum.pinned_bytes;
        sum.returnable = bk_least(sum.returnable, all->returnable);
    }
    all->count -= sum.count;
    all->bytes -= sum.bytes;
    all->pinned_bytes -= sum.pinned_bytes;
    all->returnable = bk_least(all->returnable - sum.returnable, all->count);
    if (backlog->queue)
        count(queues, backlog->queue->lists, sum, false);
    else
        queues->discarded_pinned_bytes -= sum.pinned_bytes;
}

void bk_backlog_store(struct bk_queues *queues, const struct bk_backlog *backlog, bool created)
{
    struct bk_record record = { .kind = BK_RECORD_BACKLOG, .id = backlog->id };
    record.backlog = (struct bk_backlog_record){
        .session = (int64_t)backlog->session,
        .durable = backlog->queue && backlog->queue->durable,
        .first = (int64_t)backlog->first,
        .count = (int64_t)backlog->sum.count,
        .bytes = (int64_t)backlog->sum.bytes,
        .pinned_bytes = (int64_t)backlog->sum.pinned_bytes,
        .returnable = (int64_t)backlog->sum.returnable,
        .last_id = (int64_t)backlog->last_id,
        .last_group = (int64_t)backlog->last_origin_id,
        .message = (int64_t)backlog->oldest_id,
        .created_ms = backlog->oldest_utc_ms,
        .expires_ms = backlog->expires_ms == BK_NEVER ? 0 : backlog->expires_ms,
    };
    if (queues->base->journal)
        bk_storage_put(queues->base, &record, created);
}

void bk_backlog_rewrite_all(struct bk_queues *queues)
{
    LIST_EACH (node, &queues->all_backlogs)
        bk_backlog_store(queues, backlog_of(node), true);
}

void bk_backlog_want(struct bk_queues *queues, struct bk_backlog *backlog)
{
    if (!backlog->reading && !list_linked(&backlog->in_wanted))
        list_append(&queues->wanted, &backlog->in_wanted);
}

static void detach(struct bk_queues *queues, struct bk_backlog *backlog)
{
    struct bk_queue_lists *lists = backlog->queue->lists;
    bk_queue_splice(lists, BK_STAGE_TAIL, BK_STAGE_HEAD);
    bk_ranking_raise(&queues->by_window, &lists->by_window, lists->stages[BK_STAGE_HEAD].bytes);
    forget_head(queues, backlog);
    lists->backlog = NULL;
    backlog->queue = NULL;
}

void bk_backlog_end(struct bk_queues *queues, struct bk_backlog *backlog)
{
    if (backlog->queue)
        detach(queues, backlog);
    queues->discarded_pinned_bytes -= backlog->sum.pinned_bytes;
    if (queues->base->journal)
        bk_journal_delete(queues->base->journal, BK_RECORD_BACKLOG, backlog->id);
    table_remove(&queues->backlogs, &backlog->by_id);
    list_remove(&queues->all_backlogs, &backlog->in_all);
    if (list_linked(&backlog->in_wanted))
        list_remove(&queues->wanted, &backlog->in_wanted);
    free(backlog);
    if (!queues->all_backlogs.first)
        bk_pins_clear(queues);
}

void bk_backlog_discard(struct bk_queues *queues, struct bk_queue *queue, enum reason why)
{
    struct bk_backlog *backlog = queue->lists->backlog;
    uint64_t lost = backlog->sum.count - backlog->sum.returnable;
    if (lost)
        queues->handler->lost(queues, queue, why, BYTES(""), 1, lost);
    count(queues, queue->lists, backlog->sum, false);
    queues->discarded_pinned_bytes += backlog->sum.pinned_bytes;
    detach(queues, backlog);
    bk_backlog_store(queues, backlog, false);
    bk_backlog_want(queues, backlog);
}

void bk_backlog_forget_all(struct bk_queues *queues)
{
    while (queues->all_backlogs.first)
        bk_backlog_end(queues, backlog_of(queues->all_backlogs.first));
    bk_pins_clear(queues);
}

struct bk_oldest bk_backlog_oldest(const struct bk_queue *queue)
{
    const struct bk_delivery *d = bk_queue_first(queue, BK_STAGE_SENT);
    d = d ? d : bk_queue_first(queue, BK_STAGE_RESEND);
    d = d ? d : bk_queue_next(queue);
    if (d)
        return (struct bk_oldest){ d->message->id, d->message->created_utc_ms };
    const struct bk_backlog *backlog = queue->lists ? queue->lists->backlog : NULL;
    return backlog ? (struct bk_oldest){ backlog->oldest_id, backlog->oldest_utc_ms }
                   : (struct bk_oldest){ 0 };
}
