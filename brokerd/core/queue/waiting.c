#include "brokerd/core/queue/waiting.h"

#include "brokerd/core/account/limits.h"
#include "brokerd/core/queue/records.h"
#include "brokerd/core/queue/settle.h"

static void drop_after(struct bk_queues *queues, struct bk_queue *queue,
                       struct bk_delivery *previous, enum reason why)
{
    bk_settle(queues, queue, bk_queue_take(queues, queue, BK_STAGE_WAITING, previous), why,
              BK_FREE_PACKET_ID);
}

void bk_waiting_suspend(struct bk_queues *queues, struct bk_queue *queue)
{
    if (!queue->lists)
        return;
    /* What was sent on the last connection is older than what was still to be sent again. */
    while (bk_queue_first(queue, BK_STAGE_RESEND))
        bk_queue_append(queues, queue, BK_STAGE_SENT,
                        bk_queue_take(queues, queue, BK_STAGE_RESEND, NULL));
    queue->lists->stages[BK_STAGE_RESEND] = queue->lists->stages[BK_STAGE_SENT];
    queue->lists->stages[BK_STAGE_SENT] = (struct bk_stage_list){ 0 };

    struct bk_delivery *kept = NULL;
    for (struct bk_delivery *d = bk_queue_first(queue, BK_STAGE_WAITING), *next; d; d = next) {
        next = d->next;
        if (bk_base_expired(queues->base, d->message->expires_ms))
            drop_after(queues, queue, kept, REASON_MESSAGE_EXPIRED);
        else if (!bk_delivery_qos(d))
            drop_after(queues, queue, kept, REASON_OFFLINE_QOS0);
        else
            kept = d;
    }
    bk_queue_tidy(queues, queue);
}

/* Drops the oldest that waits at QoS 0 or, without any, the oldest. Each search goes on from where
 * the last one ended, so a delivery is passed over once however many are evicted behind it. */
static void evict(struct bk_queues *queues, struct bk_queue *queue, enum reason why)
{
    struct bk_waiting_qos0 *qos0 = &queue->lists->qos0;
    struct bk_delivery *previous = NULL;
    if (qos0->count) {
        struct bk_delivery *d =
            qos0->after ? qos0->after->next : bk_queue_first(queue, BK_STAGE_WAITING);
        for (; bk_delivery_qos(d); d = d->next)
            qos0->after = d;
        previous = qos0->after;
    }
    drop_after(queues, queue, previous, why);
    bk_queue_tidy(queues, queue);
}

/* The queue that must give way for size more bytes, or NULL. */
static struct bk_queue_lists *victim(const struct bk_queues *queues, size_t size)
{
    struct heap_node *node = bk_limits_victim(queues->accounts, BK_QUEUED_BYTES, size);
    return node ? CONTAINER_OF(node, struct bk_queue_lists, by_size) : NULL;
}

static void make_total_room(struct bk_queues *queues, size_t size, bool only_qos0)
{
    for (struct bk_queue_lists *lists;
         (lists = victim(queues, size)) && (lists->qos0.count || !only_qos0);)
        evict(queues, lists->queue, REASON_TOTAL_QUEUE_FULL);
}

void bk_waiting_enforce_total(struct bk_queues *queues, bool only_qos0)
{
    make_total_room(queues, 0, only_qos0);
}

static void drop_expired_first(struct bk_queues *queues, struct bk_queue *queue)
{
    for (const struct bk_delivery *d; (d = bk_queue_first(queue, BK_STAGE_WAITING)) &&
                                      bk_base_expired(queues->base, d->message->expires_ms);)
        bk_settle_first(queues, queue, BK_STAGE_WAITING, REASON_MESSAGE_EXPIRED);
}

/* Whether one more of this size breaks the queue's own limits; with without_qos0, even if its QoS 0
 * were evicted. */
static bool is_full(const struct broker_settings *settings, const struct bk_queue *queue,
                    size_t size, bool without_qos0)
{
    size_t count = bk_queue_count(queue, BK_STAGE_WAITING);
    size_t bytes = bk_queue_flight_bytes(queue) + bk_queue_bytes(queue, BK_STAGE_WAITING);
    if (without_qos0 && count) {
        count -= queue->lists->qos0.count;
        bytes -= queue->lists->qos0.bytes;
    }
    return bk_exceeds(count + 1, settings->max_queued_messages) ||
           bk_exceeds(bytes + size, settings->max_queued_bytes);
}

/* Returns why the new message must be the one to go, if it must. */
static enum reason make_room(struct bk_queues *queues, struct bk_queue *queue, size_t size,
                             bool has_qos)
{
    const struct broker_settings *settings = &queues->base->settings;
    bool keep_old = settings->queue_overflow == OVERFLOW_DROP_NEWEST;
    if (bk_exceeds(bk_queue_flight_bytes(queue) + size, settings->max_queued_bytes))
        return REASON_QUEUE_FULL;
    bool evicts_any = has_qos && !keep_old;
    bool evicts_qos0 = has_qos || !keep_old;
    for (;;) {
        drop_expired_first(queues, queue);
        if (!is_full(settings, queue, size, false))
            break;
        if (!evicts_any && is_full(settings, queue, size, evicts_qos0))
            return REASON_QUEUE_FULL;
        evict(queues, queue, REASON_QUEUE_FULL);
    }
    if (!keep_old)
        return REASON_NONE;
    size += sizeof(struct bk_delivery);
    if (has_qos)
        make_total_room(queues, size, true);
    return queue->lists && victim(queues, size) == queue->lists ? REASON_TOTAL_QUEUE_FULL
                                                                : REASON_NONE;
}

static size_t size_in_queue(const struct bk_content *content,
                            const struct bk_delivery_options *options)
{
    return bk_message_size_of(content) + options->identifiers.len + options->topic.len;
}

enum reason bk_waiting_refusal(const struct bk_queues *queues, const struct bk_queue *queue,
                               const struct bk_content *content,
                               const struct bk_delivery_options *options)
{
    const struct broker_settings *settings = &queues->base->settings;
    bool keep_old = settings->queue_overflow == OVERFLOW_DROP_NEWEST;
    size_t size = size_in_queue(content, options);
    if (bk_exceeds(bk_queue_flight_bytes(queue) + size, settings->max_queued_bytes))
        return REASON_QUEUE_FULL;
    if (options->qos && !keep_old)
        return REASON_NONE;

    /* What stays once the expired at the head, and any QoS 0 that may be evicted, have gone. */
    bool evicts_qos0 = (options->qos || !keep_old) && queue->lists;
    size_t count = bk_queue_count(queue, BK_STAGE_WAITING);
    size_t bytes = bk_queue_flight_bytes(queue) + bk_queue_bytes(queue, BK_STAGE_WAITING);
    if (evicts_qos0) {
        count -= queue->lists->qos0.count;
        bytes -= queue->lists->qos0.bytes;
    }
    for (const struct bk_delivery *d = bk_queue_first(queue, BK_STAGE_WAITING);
         d && bk_base_expired(queues->base, d->message->expires_ms); d = d->next) {
        if (bk_delivery_qos(d) || !evicts_qos0) {
            count--;
            bytes -= bk_message_size(d->message) + d->identifiers_len + bk_delivery_topic(d).len;
        }
    }
    if (bk_exceeds(count + 1, settings->max_queued_messages) ||
        bk_exceeds(bytes + size, settings->max_queued_bytes))
        return REASON_QUEUE_FULL;
    bool gives_way = keep_old && queue->lists && !(evicts_qos0 && queue->lists->qos0.count) &&
                     victim(queues, size + sizeof(struct bk_delivery)) == queue->lists;
    return gives_way ? REASON_TOTAL_QUEUE_FULL : REASON_NONE;
}

void bk_waiting_push(struct bk_queues *queues, struct bk_queue *queue, struct bk_content *content,
                     const struct bk_delivery_options *options)
{
    enum reason refusal = make_room(queues, queue, size_in_queue(content, options), options->qos);
    if (refusal != REASON_NONE) {
        queues->lost(queues, queue, refusal, content->topic);
        return;
    }
    struct bk_delivery *d = bk_delivery_new(queues, queue, content, options);
    bk_queue_append(queues, queue, BK_STAGE_WAITING, d);
    bk_records_create(queues, queue, d);
}
