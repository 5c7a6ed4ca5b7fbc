#include "brokerd/core/queue/waiting.h"

#include "brokerd/core/queue/backlog.h"
#include "brokerd/core/queue/evict.h"
#include "brokerd/core/queue/records.h"
#include "brokerd/core/queue/settle.h"
#include "brokerd/core/queue/spill.h"

enum { MAX_QOS0_BYTES = 64 << 20 };

static bool has_expired(const struct bk_queues *queues, const struct bk_delivery *d)
{
    return d && bk_base_expired(queues->base, d->message->expires_ms);
}

static void drop_expired(struct bk_queues *queues, struct bk_queue *queue, enum bk_stage stage)
{
    struct bk_delivery *kept = NULL;
    for (struct bk_delivery *d = bk_queue_first(queue, stage), *next; d; d = next) {
        next = d->next;
        if (has_expired(queues, d))
            bk_settle(queues, queue, bk_queue_take(queues, queue, stage, kept),
                      REASON_MESSAGE_EXPIRED, BK_FREE_PACKET_ID);
        else
            kept = d;
    }
}

void bk_waiting_suspend(struct bk_queues *queues, struct bk_queue *queue)
{
    struct bk_queue_lists *lists = queue->lists;
    if (!lists)
        return;
    bk_queue_rewind(queue);

    drop_expired(queues, queue, BK_STAGE_QOS0);
    while (bk_queue_first(queue, BK_STAGE_QOS0))
        bk_evict_first(queues, queue, BK_STAGE_QOS0, REASON_OFFLINE_QOS0);
    bool had_head = bk_queue_first(queue, BK_STAGE_HEAD);
    drop_expired(queues, queue, BK_STAGE_HEAD);
    drop_expired(queues, queue, BK_STAGE_TAIL);
    if (had_head && bk_queue_starts_on_disk(queue))
        bk_backlog_want(queues, lists->backlog);
    bk_queue_rank(queues, lists);
    bk_queue_tidy(queues, queue);
}

static bool expired_on_disk(const struct bk_queues *queues, const struct bk_queue *queue)
{
    return bk_queue_starts_on_disk(queue) &&
           bk_base_expired(queues->base, queue->lists->backlog->expires_ms);
}

static size_t size_in_queue(const struct bk_content *content,
                            const struct bk_delivery_options *options)
{
    return bk_message_size_of(content) + options->identifiers.len + options->topic.len;
}

static bool qos0_is_full(const struct bk_queues *queues, const struct bk_queue *queue, size_t size)
{
    size_t bytes = bk_queue_bytes(queue, BK_STAGE_QOS0);
    return bytes && bytes + size > bk_least(queues->base->budget.qos0 / 2, MAX_QOS0_BYTES);
}

enum reason bk_waiting_refusal(struct bk_queues *queues, const struct bk_queue *queue,
                               const struct bk_content *content,
                               const struct bk_delivery_options *options)
{
    const struct broker_settings *settings = &queues->base->settings;
    bool keep_old = settings->queue_overflow == OVERFLOW_DROP_NEWEST;
    size_t size = size_in_queue(content, options);
    if (bk_exceeds(bk_queue_flight_bytes(queue) + size, settings->max_queued_bytes))
        return REASON_QUEUE_FULL;
    if (options->qos && (!keep_old || expired_on_disk(queues, queue)))
        return REASON_NONE;
    if (!options->qos && keep_old && qos0_is_full(queues, queue, size))
        return REASON_QUEUE_FULL;

    /* What it would add, less the expired at the front and any QoS 0 that it may evict. */
    bool evicts_qos0 = options->qos || !keep_old;
    int64_t count = 1;
    int64_t bytes = (int64_t)size;
    if (evicts_qos0) {
        count -= (int64_t)bk_queue_count(queue, BK_STAGE_QOS0);
        bytes -= (int64_t)bk_queue_bytes(queue, BK_STAGE_QOS0);
    }
    const enum bk_stage stages[] = { BK_STAGE_HEAD, BK_STAGE_QOS0 };
    for (size_t i = 0; i < (evicts_qos0 ? 1 : ARRAY_LEN(stages)); i++) {
        for (const struct bk_delivery *d = bk_queue_first(queue, stages[i]); has_expired(queues, d);
             d = d->next) {
            count--;
            bytes -= (int64_t)bk_delivery_size(d);
        }
    }
    if (bk_evict_over_own_limits(queues, queue, count, bytes))
        return REASON_QUEUE_FULL;
    return keep_old && bk_evict_would_pay(queues, queue, size + sizeof(struct bk_delivery))
               ? REASON_TOTAL_QUEUE_FULL
               : REASON_NONE;
}

/* For a message that is not refused. */
static void make_room(struct bk_queues *queues, struct bk_queue *queue, size_t size, uint8_t qos)
{
    while (!qos && qos0_is_full(queues, queue, size))
        bk_evict_first(queues, queue, BK_STAGE_QOS0, REASON_QUEUE_FULL);
    bool keep_old = queues->base->settings.queue_overflow == OVERFLOW_DROP_NEWEST;
    while (bk_evict_over_own_limits(queues, queue, 1, (int64_t)size)) {
        if (!bk_evict_one(queues, queue, REASON_QUEUE_FULL)) {
            queue->lists->overfull = !keep_old;
            return;
        }
    }
}

void bk_waiting_push(struct bk_queues *queues, struct bk_queue *queue, struct bk_content *content,
                     const struct bk_delivery_options *options)
{
    while (has_expired(queues, bk_queue_first(queue, BK_STAGE_HEAD)))
        bk_evict_first(queues, queue, BK_STAGE_HEAD, REASON_MESSAGE_EXPIRED);
    while (has_expired(queues, bk_queue_first(queue, BK_STAGE_QOS0)))
        bk_evict_first(queues, queue, BK_STAGE_QOS0, REASON_MESSAGE_EXPIRED);
    if (expired_on_disk(queues, queue))
        bk_backlog_want(queues, queue->lists->backlog);

    enum reason refusal = bk_waiting_refusal(queues, queue, content, options);
    if (refusal != REASON_NONE) {
        queues->handler->lost(queues, queue, refusal, content->topic, options->qos, 1);
        bk_queue_tidy(queues, queue);
        return;
    }
    make_room(queues, queue, size_in_queue(content, options), options->qos);
    bk_waiting_append(queues, queue, content, options);
}

void bk_waiting_append(struct bk_queues *queues, struct bk_queue *queue, struct bk_content *content,
                       const struct bk_delivery_options *options)
{
    struct bk_delivery *d = bk_delivery_new(queues, queue, content, options);
    bk_queue_append(queues, queue, bk_queue_last_stage(queue, options->qos), d);
    bk_records_create(queues, queue, d);
    if (options->qos)
        bk_spill_notice(queues, queue->lists);
}
