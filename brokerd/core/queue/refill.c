#include "brokerd/core/queue/refill.h"

#include "brokerd/core/base/storage.h"
#include "brokerd/core/message/stored.h"
#include "brokerd/core/queue/evict.h"
#include "brokerd/core/queue/pins.h"
#include "brokerd/core/queue/records.h"
#include "brokerd/core/queue/sanity.h"
#include "brokerd/store/change.h"
#include "brokerd/store/checksum.h"

/* Counts the next messages as lost. */
static void pass_over(struct bk_queues *queues, struct bk_backlog *backlog, uint64_t count)
{
    if (!count)
        return;
    if (backlog->queue)
        queues->handler->lost(queues, backlog->queue, REASON_MESSAGE_UNREADABLE, BYTES(""), 1,
                              count);
    const struct bk_backlog_sum *all = &backlog->sum;
    uint64_t own_bytes = (all->bytes - all->pinned_bytes) / all->count * count;
    uint64_t pinned_bytes = all->pinned_bytes / all->count * count;
    backlog->first += count;
    bk_backlog_subtract(
        queues, backlog,
        (struct bk_backlog_sum){ count, own_bytes + pinned_bytes, pinned_bytes, 0 });
}

/* Its queue has ended. The others have been counted as lost already. */
static void give_back(struct bk_queues *queues, const struct bk_delivery_record *r,
                      struct bk_content *content)
{
    struct bk_origin *origin = bk_origin_find(queues, (uint64_t)r->group);
    if (origin)
        queues->give_back(origin, content);
    else if (r->group)
        queues->handler->lost(queues, NULL, REASON_SESSION_ENDED, content->topic, 1, 1);
}

static void requeue(struct bk_queues *queues, struct bk_queue *queue,
                    const struct bk_record *record, struct bk_content *content)
{
    const struct bk_delivery_record *r = &record->delivery;
    struct bk_delivery_options options = bk_delivery_unpack((uint8_t)r->flags);
    if (!queue->is_origin) {
        options.identifiers = r->identifiers;
        options.topic = r->topic;
    }
    options.origin = bk_origin_find(queues, (uint64_t)r->group);
    struct bk_delivery *d = bk_delivery_new(queues, queue, content, &options);
    d->id = record->id;
    bk_queue_append(queues, queue, BK_STAGE_HEAD, d);
    bk_records_create(queues, queue, d);
}

/* content has its message only if that is pinned, and then holds a reference. */
static void take_entry(struct bk_queues *queues, struct bk_backlog *backlog,
                       const struct bk_record *record, struct bk_content *content)
{
    struct bk_base *base = queues->base;
    struct bk_queue *queue = backlog->queue;
    const struct bk_delivery_record *r = &record->delivery;
    enum reason why = REASON_NONE;
    if (queue && bk_base_expired(base, content->expires_ms))
        why = REASON_MESSAGE_EXPIRED;
    else if (queue && !bk_queue_first(queue, BK_STAGE_HEAD))
        why = bk_evict_owed(queues, queue);

    size_t size = bk_message_size_of(content);
    backlog->first++;
    bk_backlog_subtract(queues, backlog,
                        (struct bk_backlog_sum){ 1, size + r->identifiers.len + r->topic.len,
                                                 content->message ? size : 0, r->group != 0 });
    if (why != REASON_NONE) {
        queues->handler->lost(queues, queue, why, content->topic, 1, 1);
    } else if (queue || r->group) {
        if (!content->message)
            content->message = bk_message_new_as(base, content, ++base->last_id);
        if (queue)
            requeue(queues, queue, record, content);
        else
            give_back(queues, r, content);
    }
    bk_message_release(base, content);
}

/* Takes at most max of the intact entries, and returns how many. */
static uint64_t take_entries(struct bk_queues *queues, struct bk_backlog *backlog,
                             struct bytes entries, uint64_t max)
{
    uint64_t taken = 0;
    struct bk_record message = { 0 };
    struct bk_record record;
    struct bk_change change;
    while (taken < max && bk_change_read(&entries, &change)) {
        if (!bk_change_decode(&change, &record) || !bk_record_is_sane(&record))
            continue;
        if (record.kind == BK_RECORD_MESSAGE)
            message = record;
        if (record.kind != BK_RECORD_DELIVERY ||
            (uint64_t)record.delivery.session != backlog->session)
            continue;
        uint64_t id = (uint64_t)record.delivery.message;
        struct bk_message *pinned =
            change.action == BK_ACTION_UPDATE ? bk_pins_take(queues, id) : NULL;
        if (!pinned && (!id || message.id != id))
            continue;
        struct bk_content content =
            pinned ? bk_message_content(pinned) : bk_stored_content(&message);
        take_entry(queues, backlog, &record, &content);
        message.id = 0;
        taken++;
    }
    return taken;
}

static void take_chunk(struct bk_queues *queues, struct bk_backlog *backlog,
                       const struct bk_record *record)
{
    const struct bk_chunk_record *r = &record->chunk;
    bk_journal_delete(queues->base->journal, BK_RECORD_CHUNK, record->id);
    uint64_t gap = record->id - bk_backlog_chunk_id(backlog, backlog->first);
    if (gap >= backlog->sum.count)
        return;
    pass_over(queues, backlog, gap);

    /* A damaged row's count is not known. The gap before the next one tells what it has lost. */
    uint64_t count = r->count > 0 ? bk_least((uint64_t)r->count, backlog->sum.count) : 0;
    struct buf intact = { 0 };
    if (!count && r->checksums.len)
        bk_checksum_filter(r->entries, r->checksums, &intact);
    uint64_t taken = take_entries(queues, backlog, count ? r->entries : buf_bytes(&intact),
                                  count ? count : backlog->sum.count);
    buf_deinit(&intact);
    pass_over(queues, backlog, count ? count - taken : 0);
}

void bk_refill(struct bk_queues *queues, struct bk_backlog *backlog, struct bytes chunks)
{
    struct bk_queue *queue = backlog->queue;
    struct bk_record record;
    struct bk_change change;
    while (bk_change_read(&chunks, &change) && bk_change_decode(&change, &record)) {
        uint64_t gap = record.id - bk_backlog_chunk_id(backlog, backlog->first);
        if (change.action != BK_ACTION_DELETE)
            take_chunk(queues, backlog, &record);
        else if (gap <= backlog->sum.count)
            pass_over(queues, backlog, gap);
    }

    if (!backlog->sum.count) {
        bk_backlog_end(queues, backlog);
    } else {
        bk_backlog_store(queues, backlog, false);
        if (!queue || !bk_queue_first(queue, BK_STAGE_HEAD))
            bk_backlog_want(queues, backlog);
    }
    if (!queue)
        return;
    bk_evict_what_is_owed(queues, queue);
    if (queue->lists->backlog)
        bk_backlog_note_head(queues, backlog);
    bk_queue_tidy(queues, queue);
    queues->handler->refilled(queues, queue);
}
