#include "brokerd/core/queue/spill.h"

#include "brokerd/core/account/limits.h"
#include "brokerd/core/base/storage.h"
#include "brokerd/core/message/stored.h"
#include "brokerd/core/queue/backlog.h"
#include "brokerd/core/queue/pins.h"
#include "brokerd/core/queue/settle.h"
#include "brokerd/store/change.h"
#include "brokerd/store/checksum.h"

enum { SMALLEST_CHUNK = 2 << 10, KEPT_SCRATCH_BYTES = 256 << 10, HEADS_TRIED = 16 };

/* Appends d to the chunk, as record.h describes. */
static void encode(struct bk_queues *queues, struct bk_backlog *backlog, struct bk_delivery *d,
                   struct bk_backlog_sum *sum)
{
    bool pins = bk_pins_worthwhile(queues, d->message);
    if (pins) {
        bk_pins_add(queues, d->message);
        sum->pinned_bytes += bk_message_size(d->message);
    } else {
        struct bk_record message;
        bk_stored_record(d->message, &message);
        bk_change_write_record(&queues->chunk, BK_ACTION_CREATE, &message);
    }
    uint64_t origin = bk_delivery_can_return(d) ? d->origin->queue->id : 0;
    struct bk_record record = { .kind = BK_RECORD_DELIVERY, .id = d->id };
    record.delivery = (struct bk_delivery_record){
        .identifiers = bytes_of(d->identifiers, d->identifiers_len),
        .topic = bk_delivery_topic(d),
        .session = (int64_t)backlog->session,
        .message = (int64_t)bk_message_record_id(d->message),
        .group = (int64_t)origin,
        .flags = d->flags,
    };
    bk_change_write_record(&queues->chunk, pins ? BK_ACTION_UPDATE : BK_ACTION_CREATE, &record);
    sum->count++;
    sum->bytes += bk_delivery_size(d);
    sum->returnable += origin != 0;
    backlog->last_id = bk_most(backlog->last_id, d->id);
    backlog->last_origin_id = bk_most(backlog->last_origin_id, origin);
}

/* Moves about this many bytes from the front of a stage into a chunk. Returns how many messages. */
static uint64_t write_chunk(struct bk_queues *queues, struct bk_backlog *backlog,
                            enum bk_stage stage, uint64_t position, uint64_t bytes)
{
    struct bk_queue *queue = backlog->queue;
    struct bk_backlog_sum sum = { 0 };
    queues->chunk.len = queues->checksums.len = 0;
    do {
        struct bk_delivery *d = bk_queue_take(queues, queue, stage, NULL);
        encode(queues, backlog, d, &sum);
        bk_settle(queues, queue, d, REASON_NONE, BK_FREE_PACKET_ID);
    } while (queues->chunk.len < bytes && bk_queue_first(queue, stage));

    bk_checksum_changes(buf_bytes(&queues->chunk), &queues->checksums);
    struct bk_record record = { .kind = BK_RECORD_CHUNK,
                                .id = bk_backlog_chunk_id(backlog, position) };
    record.chunk = (struct bk_chunk_record){ (int64_t)sum.count, buf_bytes(&queues->checksums),
                                             buf_bytes(&queues->chunk) };
    bk_journal_create(queues->base->journal, &record);
    bk_backlog_add(queues, backlog, sum);
    bk_queue_shrink(queues, queue);
    if (queues->chunk.cap > KEPT_SCRATCH_BYTES)
        buf_deinit(&queues->chunk);
    return sum.count;
}

static void note_first(struct bk_backlog *backlog, enum bk_stage stage)
{
    const struct bk_message *first = bk_queue_first(backlog->queue, stage)->message;
    backlog->oldest_id = first->id;
    backlog->oldest_utc_ms = first->created_utc_ms;
    backlog->expires_ms = first->expires_ms;
}

/* A queue that gets a backlog keeps its first message, unless its client is away. That message may
 * just have been read back, or be waiting for its body. */
static size_t kept_bytes(const struct bk_queues *queues, const struct bk_queue_lists *lists)
{
    const struct bk_delivery *first = lists->stages[BK_STAGE_HEAD].first;
    return first && !lists->backlog && bk_queue_absent_since_ms(queues, lists->queue) == BK_NEVER
               ? bk_delivery_size(first)
               : 0;
}

static uint64_t spillable_bytes(const struct bk_queues *queues, const struct bk_queue_lists *lists)
{
    return lists->stages[bk_queue_last_stage(lists->queue, 1)].bytes - kept_bytes(queues, lists);
}

/* False if the queue can have no backlog, or no longer one. */
static bool spill_tail(struct bk_queues *queues, struct bk_queue_lists *lists)
{
    struct bk_backlog *backlog = lists->backlog;
    if (!backlog) {
        bool keeps = kept_bytes(queues, lists) && lists->stages[BK_STAGE_HEAD].count > 1;
        backlog = bk_backlog_new(queues, lists->queue);
        if (!backlog)
            return false;
        bk_queue_splice(lists, BK_STAGE_HEAD, BK_STAGE_TAIL);
        if (keeps)
            bk_queue_append(queues, lists->queue, BK_STAGE_HEAD,
                            bk_queue_take(queues, lists->queue, BK_STAGE_TAIL, NULL));
        bk_backlog_note_head(queues, backlog);
        note_first(backlog, BK_STAGE_TAIL);
    }
    uint64_t end = backlog->first + backlog->sum.count;
    if ((end + lists->stages[BK_STAGE_TAIL].count) >> BK_POSITION_BITS)
        return false;
    write_chunk(queues, backlog, BK_STAGE_TAIL, end, queues->base->budget.chunk);
    bk_backlog_store(queues, backlog, false);
    return true;
}

/* A head that was read back and is not being taken. The more queues share the window, the smaller
 * its chunks are, since whatever is read of it next may have to go back again. */
static void spill_head(struct bk_queues *queues, struct bk_queue_lists *lists)
{
    const struct bk_budget *budget = &queues->base->budget;
    struct bk_backlog *backlog = lists->backlog;
    uint64_t bytes = bk_least(budget->chunk,
                              bk_most(budget->window / 4 / queues->backlogs.count, SMALLEST_CHUNK));
    note_first(backlog, BK_STAGE_HEAD);
    backlog->first -= lists->stages[BK_STAGE_HEAD].count;
    for (uint64_t position = backlog->first; lists->stages[BK_STAGE_HEAD].first;)
        position += write_chunk(queues, backlog, BK_STAGE_HEAD, position, bytes);
    bk_backlog_store(queues, backlog, false);
    backlog->front_mark = bk_storage_written(queues->base);
}

/* A head must have had the chance to be sent, or its receiver might never get on. And nothing can
 * go in front of chunks that are being read. */
static bool spill_stalest_head(struct bk_queues *queues)
{
    for (size_t tries = 0; !queues->just_read && queues->refilled.first && tries < HEADS_TRIED;) {
        struct bk_backlog *backlog =
            CONTAINER_OF(queues->refilled.first, struct bk_backlog, in_refilled);
        const struct bk_delivery *first = bk_queue_first(backlog->queue, BK_STAGE_HEAD);
        bool spills = first && !backlog->reading && !first->message->reading;
        if (spills)
            spill_head(queues, backlog->queue->lists);
        bk_backlog_note_head(queues, backlog);
        if (spills)
            return true;
        tries += first != NULL;
    }
    return false;
}

/* A queue with only the message that it keeps comes last, if that is worth a backlog. */
static uint64_t weigh(const struct heap_node *node, const void *queues)
{
    const struct bk_queue_lists *lists = CONTAINER_OF(node, struct bk_queue_lists, by_window);
    uint64_t bytes = spillable_bytes(queues, lists);
    return bytes ? bytes
                 : kept_bytes(queues, lists) > BK_ORDINARY_BYTES &&
                       !lists->stages[BK_STAGE_HEAD].first->message->reading;
}

static bool spill_overdue(struct bk_queues *queues)
{
    struct bk_queue_lists *lists =
        CONTAINER_OF(queues->overdue.first, struct bk_queue_lists, in_overdue);
    if (spillable_bytes(queues, lists) >= queues->base->budget.chunk && spill_tail(queues, lists))
        return true;
    list_shift(&queues->overdue);
    return false;
}

static bool spill_longest_tail(struct bk_queues *queues, bool or_kept_message)
{
    for (struct heap_node *node; (node = bk_ranking_top(&queues->by_window, weigh, queues));) {
        struct bk_queue_lists *lists = CONTAINER_OF(node, struct bk_queue_lists, by_window);
        if (!or_kept_message && !spillable_bytes(queues, lists))
            return false;
        if (spill_tail(queues, lists))
            return true;
        heap_remove(&queues->by_window, node);
    }
    return false;
}

/* What has been read back has half of the window, so that filling queues do not slow those that
 * are being emptied. */
static bool make_room(struct bk_queues *queues)
{
    bool heads_first = queues->refilled_bytes > queues->base->budget.window / 2;
    return (heads_first && spill_stalest_head(queues)) || spill_longest_tail(queues, false) ||
           spill_stalest_head(queues) || (!queues->just_read && spill_longest_tail(queues, true));
}

void bk_spill(struct bk_queues *queues, bool for_publisher)
{
    if (!queues->base->journal || !queues->may_spill)
        return;
    while (bk_spill_due(queues)) {
        enum bk_verdict verdict = bk_storage_verdict(queues->base, BK_REQUEST_SPILL);
        if (verdict == BK_REFUSE || (verdict == BK_WAIT && !for_publisher))
            return;
        if (queues->overdue.first) {
            if (!spill_overdue(queues))
                continue;
        } else if (!make_room(queues)) {
            return;
        }
        for_publisher = false;
    }
}
