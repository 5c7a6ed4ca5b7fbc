#include "brokerd/core/queue.h"

#include "brokerd/core/group.h"
#include "brokerd/core/persist.h"

enum { MAX_BLOCK = 1024, ALIGNMENT = 8, PREFETCH_DISTANCE = 4 };

/* A queue's deliveries are cut from blocks of its own. In a fan-out they would otherwise lie far
 * apart, and each acknowledgement would miss the cache. */
struct bk_delivery_block {
    uint32_t size;
    uint32_t used;
    uint64_t refs; /* its deliveries, and the queue while it is the current one */
};

static void block_unref(struct bk_core *core, struct bk_delivery_block *block)
{
    if (!block || --block->refs)
        return;
    core->stats.queued_bytes -= block->size;
    bk_pool_give(&core->pool, block, block->size);
}

static struct bk_queue *queue_of(struct bk_core *core, struct bk_session *session)
{
    if (!session->queue) {
        session->queue = bk_pool_take(&core->pool, sizeof *session->queue);
        *session->queue = (struct bk_queue){ .session = session };
    }
    return session->queue;
}

/* Blocks double as the queue goes on growing, so a single delivery takes no more than it needs. */
static struct bk_delivery_block *block_with_room(struct bk_core *core,
                                                 struct bk_delivery_block **current, size_t room)
{
    struct bk_delivery_block *old = *current;
    if (old && old->used + room <= old->size)
        return old;
    size_t grown = !old ? 0 : old->size < MAX_BLOCK / 2 ? (size_t)old->size * 2 : MAX_BLOCK;
    size_t size = sizeof *old + room > grown ? sizeof *old + room : grown;
    block_unref(core, old);
    *current = bk_pool_take(&core->pool, size);
    **current = (struct bk_delivery_block){ (uint32_t)size, sizeof *old, 1 };
    core->stats.queued_bytes += size;
    return *current;
}

struct bk_delivery *bk_delivery_new(struct bk_core *core, struct bk_session *session,
                                    struct bk_content *content, const struct bk_terms *terms)
{
    uint16_t topic_len = (uint16_t)terms->topic.len;
    size_t tail = terms->identifiers.len + (topic_len ? sizeof topic_len + topic_len : 0);
    size_t size = (sizeof(struct bk_delivery) + tail + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    bool has_qos = terms->flags & BK_DELIVERY_QOS;
    struct bk_delivery_block *block =
        block_with_room(core, &queue_of(core, session)->blocks[has_qos], size);
    struct bk_delivery *d = (void *)((uint8_t *)block + block->used);
    *d = (struct bk_delivery){
        .message = content ? bk_content_enqueue(core, content) : NULL,
        .group = terms->group,
        .id = ++core->last_id,
        .identifiers_len = (uint32_t)terms->identifiers.len,
        .has_topic = topic_len > 0,
        .flags = terms->flags,
        .block_offset = (uint8_t)(block->used / ALIGNMENT),
    };
    uint8_t *end = bytes_put(d->identifiers, terms->identifiers);
    if (topic_len)
        bytes_put(bytes_put(end, bytes_of(&topic_len, sizeof topic_len)), terms->topic);
    block->used += (uint32_t)size;
    block->refs++;
    if (d->group)
        d->group->refs++;
    core->stats.queued_messages++;
    return d;
}

bool bk_delivery_can_return(const struct bk_delivery *d)
{
    /* QoS 2 that has been sent must not go to a second member (MQTT-4.8.2-5). */
    return d->group && d->group->session && d->message &&
           (!d->packet_id || (d->flags & BK_DELIVERY_QOS) == 1);
}

void bk_delivery_free(struct bk_core *core, struct bk_session *session, struct bk_delivery *d)
{
    bk_persist_delivery_gone(core, session, d);
    if (d->message)
        bk_message_dequeue(core, d->message);
    if (d->group)
        bk_group_unref(d->group);
    core->stats.queued_messages--;
    block_unref(core, (void *)((uint8_t *)d - (size_t)d->block_offset * ALIGNMENT));
}

static size_t size_of(const struct bk_delivery *d)
{
    return d->message ? bk_message_size(d->message) + d->identifiers_len + bk_delivery_topic(d).len
                      : 0;
}

/* Any queue in which QoS 0 waits comes before all the others. */
static void rank(struct bk_core *core, struct bk_queue *queue)
{
    size_t bytes = queue->stages[BK_STAGE_WAITING].bytes;
    if (queue->qos0.count)
        heap_set(&core->largest_queues, &queue->by_size,
                 INT64_MIN / 2 - (int64_t)queue->qos0.bytes);
    else if (bytes)
        heap_set(&core->largest_queues, &queue->by_size, -(int64_t)bytes);
    else
        heap_remove(&core->largest_queues, &queue->by_size);
}

static void begin_waiting(struct bk_core *core, struct bk_queue *queue, const struct bk_delivery *d)
{
    if (!(d->flags & BK_DELIVERY_QOS)) {
        queue->qos0.count++;
        queue->qos0.bytes += size_of(d);
    }
    rank(core, queue);
}

static void end_waiting(struct bk_core *core, struct bk_queue *queue, const struct bk_delivery *d,
                        struct bk_delivery *previous)
{
    if (queue->qos0.after == d)
        queue->qos0.after = previous;
    if (!(d->flags & BK_DELIVERY_QOS)) {
        queue->qos0.bytes -= size_of(d);
        if (--queue->qos0.count == 0) {
            block_unref(core, queue->blocks[false]);
            queue->blocks[false] = NULL;
        }
    }
    rank(core, queue);
}

void bk_queue_append(struct bk_core *core, struct bk_session *session, enum bk_stage stage,
                     struct bk_delivery *d)
{
    struct bk_stage_list *list = &queue_of(core, session)->stages[stage];
    d->next = NULL;
    *(list->last ? &list->last->next : &list->first) = d;
    list->last = d;
    list->count++;
    list->bytes += size_of(d);
    if (stage == BK_STAGE_WAITING)
        begin_waiting(core, session->queue, d);
}

struct bk_delivery *bk_queue_take(struct bk_core *core, struct bk_session *session,
                                  enum bk_stage stage, struct bk_delivery *previous)
{
    struct bk_stage_list *list = &session->queue->stages[stage];
    struct bk_delivery **link = previous ? &previous->next : &list->first;
    struct bk_delivery *d = *link;
    *link = d->next;
    if (list->last == d)
        list->last = previous;
    list->count--;
    list->bytes -= size_of(d);
    if (stage == BK_STAGE_WAITING)
        end_waiting(core, session->queue, d, previous);
    return d;
}

/* A message has left the cache by the time that it is acknowledged, and more such follow. */
static void prefetch_later_message(const struct bk_delivery *d)
{
    for (int i = 0; d && i < PREFETCH_DISTANCE; i++)
        d = d->next;
    if (!d)
        return;
    __builtin_prefetch(d->message, 1);
    __builtin_prefetch(d->next);
}

/* Acknowledgements come in order (MQTT-4.6.0-2), so this rarely looks past the first. */
struct bk_delivery *bk_queue_take_id(struct bk_core *core, struct bk_session *session,
                                     enum bk_stage stage, uint16_t packet_id)
{
    struct bk_delivery *previous = NULL;
    for (struct bk_delivery *d = bk_queue_first(session, stage); d; previous = d, d = d->next) {
        if (d->packet_id == packet_id) {
            prefetch_later_message(d);
            return bk_queue_take(core, session, stage, previous);
        }
        core->effort++;
    }
    return NULL;
}

void bk_queue_tidy(struct bk_core *core, struct bk_session *session)
{
    if (!session->queue || bk_queue_count(session, BK_STAGE_WAITING) ||
        bk_queue_flight_count(session))
        return;
    block_unref(core, session->queue->blocks[false]);
    block_unref(core, session->queue->blocks[true]);
    bk_pool_give(&core->pool, session->queue, sizeof *session->queue);
    session->queue = NULL;
}

static void drop(struct bk_core *core, struct bk_session *session, struct bk_delivery *d,
                 enum reason why)
{
    bk_session_drop(core, session, why, bk_message_topic(d->message));
    bk_delivery_free(core, session, d);
}

void bk_queue_drop_first(struct bk_core *core, struct bk_session *session, enum bk_stage stage,
                         enum reason why)
{
    drop(core, session, bk_queue_take(core, session, stage, NULL), why);
    bk_queue_tidy(core, session);
}

void bk_queue_suspend(struct bk_core *core, struct bk_session *session)
{
    /* What was sent on the last connection is older than what was still to be sent again. */
    while (bk_queue_first(session, BK_STAGE_RESEND))
        bk_queue_append(core, session, BK_STAGE_SENT,
                        bk_queue_take(core, session, BK_STAGE_RESEND, NULL));
    if (session->queue) {
        session->queue->stages[BK_STAGE_RESEND] = session->queue->stages[BK_STAGE_SENT];
        session->queue->stages[BK_STAGE_SENT] = (struct bk_stage_list){ 0 };
    }

    struct bk_delivery *kept = NULL;
    for (struct bk_delivery *d = bk_queue_first(session, BK_STAGE_WAITING), *next; d; d = next) {
        next = d->next;
        bool expired = d->message->expires_ms < core->now_ms;
        if (expired || !(d->flags & BK_DELIVERY_QOS))
            drop(core, session, bk_queue_take(core, session, BK_STAGE_WAITING, kept),
                 expired ? REASON_MESSAGE_EXPIRED : REASON_OFFLINE_QOS0);
        else
            kept = d;
    }
    bk_queue_tidy(core, session);
}

/* Drops the oldest that waits at QoS 0 or, without any, the oldest. Each search goes on from where
 * the last one ended, so a delivery is passed over once however many are evicted behind it. */
static void evict(struct bk_core *core, struct bk_session *session, enum reason why)
{
    struct bk_waiting_qos0 *qos0 = &session->queue->qos0;
    struct bk_delivery *previous = NULL;
    if (qos0->count) {
        struct bk_delivery *d =
            qos0->after ? qos0->after->next : bk_queue_first(session, BK_STAGE_WAITING);
        for (; d->flags & BK_DELIVERY_QOS; d = d->next)
            qos0->after = d;
        previous = qos0->after;
    }
    drop(core, session, bk_queue_take(core, session, BK_STAGE_WAITING, previous), why);
    bk_queue_tidy(core, session);
}

static void drop_expired_first(struct bk_core *core, struct bk_session *session)
{
    for (const struct bk_delivery *d;
         (d = bk_queue_first(session, BK_STAGE_WAITING)) && d->message->expires_ms < core->now_ms;)
        bk_queue_drop_first(core, session, BK_STAGE_WAITING, REASON_MESSAGE_EXPIRED);
}

/* Whether one more of this size breaks the session's limits, even if its QoS 0 were evicted. */
static bool is_full(const struct bk_core *core, const struct bk_session *session, size_t size,
                    bool without_qos0)
{
    size_t count = bk_queue_count(session, BK_STAGE_WAITING);
    size_t bytes = bk_queue_flight_bytes(session) + bk_queue_bytes(session, BK_STAGE_WAITING);
    if (without_qos0 && count) {
        count -= session->queue->qos0.count;
        bytes -= session->queue->qos0.bytes;
    }
    return bk_exceeds(count + 1, core->settings.max_queued_messages) ||
           bk_exceeds(bytes + size, core->settings.max_queued_bytes);
}

/* Returns why the new message must be the one to go, if it must. */
static enum reason make_room(struct bk_core *core, struct bk_session *session, size_t size,
                             bool has_qos)
{
    bool keep_old = core->settings.queue_overflow == OVERFLOW_DROP_NEWEST;
    if (bk_exceeds(bk_queue_flight_bytes(session) + size, core->settings.max_queued_bytes))
        return REASON_QUEUE_FULL;
    bool evicts_any = has_qos && !keep_old;
    bool evicts_qos0 = has_qos || !keep_old;
    for (;;) {
        drop_expired_first(core, session);
        if (!is_full(core, session, size, false))
            break;
        if (!evicts_any && is_full(core, session, size, evicts_qos0))
            return REASON_QUEUE_FULL;
        evict(core, session, REASON_QUEUE_FULL);
    }
    if (!keep_old)
        return REASON_NONE;
    size += sizeof(struct bk_delivery);
    if (has_qos)
        bk_queue_evict_qos0(core, size);
    bool largest = session->queue && heap_first(&core->largest_queues) == &session->queue->by_size;
    return largest && bk_exceeds(core->stats.queued_bytes + size,
                                 core->settings.max_total_queued_bytes)
               ? REASON_TOTAL_QUEUE_FULL
               : REASON_NONE;
}

void bk_queue_push(struct bk_core *core, struct bk_session *session, struct bk_content *content,
                   const struct bk_terms *terms)
{
    size_t size = bk_content_size(content) + terms->identifiers.len + terms->topic.len;
    enum reason refusal = make_room(core, session, size, terms->flags & BK_DELIVERY_QOS);
    if (refusal != REASON_NONE) {
        bk_session_drop(core, session, refusal, content->topic);
        return;
    }
    struct bk_delivery *d = bk_delivery_new(core, session, content, terms);
    bk_queue_append(core, session, BK_STAGE_WAITING, d);
    bk_persist_delivery(core, session, d);
}

/* The queue that must give way for size more bytes, or NULL. */
static struct bk_queue *over_total(const struct bk_core *core, size_t size)
{
    if (!bk_exceeds(core->stats.queued_bytes + size, core->settings.max_total_queued_bytes) ||
        !core->largest_queues.count)
        return NULL;
    return CONTAINER_OF(heap_first(&core->largest_queues), struct bk_queue, by_size);
}

void bk_queue_evict_qos0(struct bk_core *core, size_t size)
{
    for (struct bk_queue *queue; (queue = over_total(core, size)) && queue->qos0.count;)
        evict(core, queue->session, REASON_TOTAL_QUEUE_FULL);
}

void bk_queue_enforce_total(struct bk_core *core)
{
    for (struct bk_queue *queue; (queue = over_total(core, 0));)
        evict(core, queue->session, REASON_TOTAL_QUEUE_FULL);
}

void bk_queue_discard(struct bk_core *core, struct bk_session *session, enum reason why)
{
    static const enum bk_stage oldest_first[] = { BK_STAGE_RELEASED, BK_STAGE_SENT, BK_STAGE_RESEND,
                                                  BK_STAGE_WAITING };
    for (size_t i = 0; i < ARRAY_LEN(oldest_first); i++) {
        while (bk_queue_first(session, oldest_first[i])) {
            struct bk_delivery *d = bk_queue_take(core, session, oldest_first[i], NULL);
            if (bk_delivery_can_return(d)) {
                struct bk_content content = bk_message_content(d->message);
                bk_group_take_back(core, d->group, &content);
            } else if (d->message) {
                bk_session_drop(core, session, why, bk_message_topic(d->message));
            }
            bk_delivery_free(core, session, d);
        }
    }
    bk_queue_tidy(core, session);
}
