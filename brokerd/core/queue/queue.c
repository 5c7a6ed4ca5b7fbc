#include "brokerd/core/queue/queue.h"

#include "brokerd/core/account/limits.h"

enum { MAX_BLOCK = 1024, ALIGNMENT = 8, PREFETCH_DISTANCE = 4 };

/* A queue's deliveries are cut from blocks of its own. In a fan-out they would otherwise lie far
 * apart, and each acknowledgement would miss the cache. */
struct bk_delivery_block {
    uint32_t size;
    uint32_t used;
    uint64_t refs; /* its deliveries, and the queue while it is the current one */
};

struct bk_origin *bk_origin_new(struct bk_queue *queue)
{
    struct bk_origin *origin = mem_alloc(sizeof *origin);
    *origin = (struct bk_origin){ .queue = queue, .refs = 1 };
    return origin;
}

static void origin_unref(struct bk_origin *origin)
{
    if (--origin->refs == 0)
        free(origin);
}

void bk_origin_end(struct bk_origin *origin)
{
    origin->queue = NULL;
    origin_unref(origin);
}

static void block_unref(struct bk_queues *queues, struct bk_queue *queue,
                        struct bk_delivery_block *block)
{
    if (!block || --block->refs)
        return;
    bk_account_refund(queues->accounts, queue->account, BK_QUEUED_BYTES, block->size);
    bk_freelist_give(&queues->base->freelist, block, block->size);
}

static struct bk_queue_lists *lists_of(struct bk_queues *queues, struct bk_queue *queue)
{
    if (!queue->lists) {
        queue->lists = bk_freelist_take(&queues->base->freelist, sizeof *queue->lists);
        *queue->lists = (struct bk_queue_lists){ .queue = queue };
    }
    return queue->lists;
}

/* Blocks double as the queue goes on growing, so a single delivery takes no more than it needs. */
static struct bk_delivery_block *block_with_room(struct bk_queues *queues, struct bk_queue *queue,
                                                 bool has_qos, size_t room)
{
    struct bk_delivery_block **current = &lists_of(queues, queue)->blocks[has_qos];
    struct bk_delivery_block *old = *current;
    if (old && old->used + room <= old->size)
        return old;
    size_t grown = !old ? 0 : old->size < MAX_BLOCK / 2 ? (size_t)old->size * 2 : MAX_BLOCK;
    size_t size = sizeof *old + room > grown ? sizeof *old + room : grown;
    block_unref(queues, queue, old);
    *current = bk_freelist_take(&queues->base->freelist, size);
    **current = (struct bk_delivery_block){ (uint32_t)size, sizeof *old, 1 };
    bk_account_charge(queues->accounts, queue->account, BK_QUEUED_BYTES, size);
    return *current;
}

struct bk_delivery *bk_delivery_new(struct bk_queues *queues, struct bk_queue *queue,
                                    struct bk_content *content,
                                    const struct bk_delivery_options *options)
{
    uint16_t topic_len = (uint16_t)options->topic.len;
    size_t tail = options->identifiers.len + (topic_len ? sizeof topic_len + topic_len : 0);
    size_t size = (sizeof(struct bk_delivery) + tail + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    struct bk_delivery_block *block = block_with_room(queues, queue, options->qos, size);
    struct bk_delivery *d = (void *)((uint8_t *)block + block->used);
    *d = (struct bk_delivery){
        .message = content ? bk_account_hold(queues->accounts, queue->account, content) : NULL,
        .origin = options->origin,
        .id = ++queues->base->last_id,
        .identifiers_len = (uint32_t)options->identifiers.len,
        .has_topic = topic_len > 0,
        .flags = (uint8_t)(options->qos | (options->retain ? BK_DELIVERY_RETAIN : 0) |
                           options->granted << BK_DELIVERY_GRANTED_SHIFT),
        .block_offset = (uint8_t)(block->used / ALIGNMENT),
    };
    uint8_t *end = bytes_put(d->identifiers, options->identifiers);
    if (topic_len)
        bytes_put(bytes_put(end, bytes_of(&topic_len, sizeof topic_len)), options->topic);
    block->used += (uint32_t)size;
    block->refs++;
    if (d->origin)
        d->origin->refs++;
    queues->base->stats.queued_messages++;
    return d;
}

void bk_delivery_free(struct bk_queues *queues, struct bk_queue *queue, struct bk_delivery *d)
{
    if (d->message)
        bk_account_let_go(queues->accounts, queue->account, d->message);
    if (d->origin)
        origin_unref(d->origin);
    queues->base->stats.queued_messages--;
    block_unref(queues, queue, (void *)((uint8_t *)d - (size_t)d->block_offset * ALIGNMENT));
}

static size_t size_of(const struct bk_delivery *d)
{
    return d->message ? bk_message_size(d->message) + d->identifiers_len + bk_delivery_topic(d).len
                      : 0;
}

/* Any queue in which QoS 0 waits outweighs all the others. */
static void rank(struct bk_queues *queues, struct bk_queue_lists *lists)
{
    int64_t weight = lists->qos0.count ? INT64_MAX / 2 + (int64_t)lists->qos0.bytes
                                       : (int64_t)lists->stages[BK_STAGE_WAITING].bytes;
    bk_limits_rank(queues->accounts, BK_QUEUED_BYTES, &lists->by_size, weight);
}

static void begin_waiting(struct bk_queues *queues, struct bk_queue_lists *lists,
                          const struct bk_delivery *d)
{
    if (!bk_delivery_qos(d)) {
        lists->qos0.count++;
        lists->qos0.bytes += size_of(d);
    }
    rank(queues, lists);
}

static void end_waiting(struct bk_queues *queues, struct bk_queue_lists *lists,
                        const struct bk_delivery *d, struct bk_delivery *previous)
{
    if (lists->qos0.after == d)
        lists->qos0.after = previous;
    if (!bk_delivery_qos(d)) {
        lists->qos0.bytes -= size_of(d);
        if (--lists->qos0.count == 0) {
            block_unref(queues, lists->queue, lists->blocks[false]);
            lists->blocks[false] = NULL;
        }
    }
    rank(queues, lists);
}

void bk_queue_append(struct bk_queues *queues, struct bk_queue *queue, enum bk_stage stage,
                     struct bk_delivery *d)
{
    struct bk_stage_list *list = &lists_of(queues, queue)->stages[stage];
    d->next = NULL;
    *(list->last ? &list->last->next : &list->first) = d;
    list->last = d;
    list->count++;
    list->bytes += size_of(d);
    if (stage == BK_STAGE_WAITING)
        begin_waiting(queues, queue->lists, d);
}

struct bk_delivery *bk_queue_take(struct bk_queues *queues, struct bk_queue *queue,
                                  enum bk_stage stage, struct bk_delivery *previous)
{
    struct bk_stage_list *list = &queue->lists->stages[stage];
    struct bk_delivery **link = previous ? &previous->next : &list->first;
    struct bk_delivery *d = *link;
    *link = d->next;
    if (list->last == d)
        list->last = previous;
    list->count--;
    list->bytes -= size_of(d);
    if (stage == BK_STAGE_WAITING)
        end_waiting(queues, queue->lists, d, previous);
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
struct bk_delivery *bk_queue_take_id(struct bk_queues *queues, struct bk_queue *queue,
                                     enum bk_stage stage, uint16_t packet_id)
{
    struct bk_delivery *previous = NULL;
    for (struct bk_delivery *d = bk_queue_first(queue, stage); d; previous = d, d = d->next) {
        if (d->packet_id == packet_id) {
            prefetch_later_message(d);
            return bk_queue_take(queues, queue, stage, previous);
        }
        queues->base->effort++;
    }
    return NULL;
}

void bk_queue_tidy(struct bk_queues *queues, struct bk_queue *queue)
{
    if (!queue->lists || bk_queue_count(queue, BK_STAGE_WAITING) || bk_queue_flight_count(queue))
        return;
    block_unref(queues, queue, queue->lists->blocks[false]);
    block_unref(queues, queue, queue->lists->blocks[true]);
    bk_freelist_give(&queues->base->freelist, queue->lists, sizeof *queue->lists);
    queue->lists = NULL;
}

static uint16_t id_after(uint16_t id)
{
    return id == UINT16_MAX ? 1 : id + 1;
}

/* Moves on to the next run of unused packet ids. */
static void find_free_ids(struct bk_queue *queue)
{
    queue->lists->free_packet_ids = UINT16_MAX;
    if (!bk_queue_flight_count(queue))
        return;
    uint8_t used[(UINT16_MAX + 1) / 8] = { 0 };
    for (enum bk_stage stage = BK_STAGE_RESEND; stage < BK_STAGE_COUNT; stage++) {
        for (const struct bk_delivery *d = bk_queue_first(queue, stage); d; d = d->next)
            used[d->packet_id / 8] |= 1U << d->packet_id % 8;
    }
    uint16_t id = id_after(queue->last_packet_id);
    for (; used[id / 8] >> id % 8 & 1; id = id_after(id))
        queue->last_packet_id = id;
    for (queue->lists->free_packet_ids = 0; !(used[id / 8] >> id % 8 & 1); id = id_after(id))
        queue->lists->free_packet_ids++;
}

uint16_t bk_queue_next_packet_id(struct bk_queues *queues, struct bk_queue *queue)
{
    if (!lists_of(queues, queue)->free_packet_ids)
        find_free_ids(queue);
    queue->lists->free_packet_ids--;
    queue->last_packet_id = id_after(queue->last_packet_id);
    return queue->last_packet_id;
}
