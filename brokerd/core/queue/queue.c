#include "brokerd/core/queue/queue.h"

#include "brokerd/core/account/limits.h"

enum { MAX_BLOCK = 1024, ALIGNMENT = 8, PREFETCH_BYTES = 96, CACHE_LINE = 64 };

/* A queue's deliveries are cut from blocks of its own. In a fan-out they would otherwise lie far
 * apart, and each acknowledgement would miss the cache. */
struct bk_delivery_block {
    uint32_t size;
    uint16_t used;    /* one that is larger than MAX_BLOCK has a single delivery */
    uint16_t refs;    /* its deliveries, and the queue while it is the current one */
    const void *next; /* may have been freed, so it is only prefetched */
};

void bk_queues_deinit(struct bk_queues *queues)
{
    table_deinit(&queues->origins);
    heap_deinit(&queues->by_window);
    heap_deinit(&queues->by_length);
    heap_deinit(&queues->by_fill);
    table_deinit(&queues->backlogs);
    table_deinit(&queues->pins);
    buf_deinit(&queues->chunk);
    buf_deinit(&queues->checksums);
}

struct bk_origin *bk_origin_new(struct bk_queues *queues, struct bk_queue *queue)
{
    struct bk_origin *origin = mem_alloc(sizeof *origin);
    *origin = (struct bk_origin){ .queue = queue, .refs = 1 };
    queue->is_origin = true;
    table_insert(&queues->origins, &origin->by_id, bytes_hash(BYTES(""), queue->id));
    return origin;
}

struct bk_origin *bk_origin_find(const struct bk_queues *queues, uint64_t id)
{
    struct table_node *n = id ? table_find(&queues->origins, bytes_hash(BYTES(""), id)) : NULL;
    while (n && CONTAINER_OF(n, struct bk_origin, by_id)->queue->id != id)
        n = table_find_next(n);
    return n ? CONTAINER_OF(n, struct bk_origin, by_id) : NULL;
}

static void origin_unref(struct bk_origin *origin)
{
    if (--origin->refs == 0)
        free(origin);
}

void bk_origin_end(struct bk_queues *queues, struct bk_origin *origin)
{
    table_remove(&queues->origins, &origin->by_id);
    origin->queue = NULL;
    origin_unref(origin);
}

static struct bk_delivery_block *block_of(const struct bk_delivery *d)
{
    return (void *)((uint8_t *)d - (size_t)d->block_offset * ALIGNMENT);
}

static void block_unref(struct bk_queues *queues, struct bk_queue *queue,
                        struct bk_delivery_block *block)
{
    if (!block || --block->refs)
        return;
    bk_account_refund(queues->accounts, queue->lists->account, BK_QUEUED_BYTES, block->size);
    queue->lists->block_bytes -= block->size;
    bk_freelist_give(&queues->base->freelist, block, block->size);
}

struct bk_queue_lists *bk_queue_lists(struct bk_queues *queues, struct bk_queue *queue)
{
    if (!queue->lists) {
        queue->lists = bk_freelist_take(&queues->base->freelist, sizeof *queue->lists);
        *queue->lists = (struct bk_queue_lists){
            .queue = queue,
            .account = bk_account_ref(queue->is_origin ? queues->payer(queue) : queue->account),
        };
    }
    return queue->lists;
}

/* Blocks double as the queue goes on growing, so a single delivery takes no more than it needs. */
static struct bk_delivery_block *block_with_room(struct bk_queues *queues, struct bk_queue *queue,
                                                 bool has_qos, size_t room)
{
    struct bk_delivery_block **current = &bk_queue_lists(queues, queue)->blocks[has_qos];
    struct bk_delivery_block *old = *current;
    if (old && old->used + room <= bk_least(old->size, MAX_BLOCK))
        return old;
    size_t grown = !old ? 0 : old->size < MAX_BLOCK / 2 ? (size_t)old->size * 2 : MAX_BLOCK;
    size_t size = sizeof *old + room > grown ? sizeof *old + room : grown;
    *current = bk_freelist_take(&queues->base->freelist, size);
    **current = (struct bk_delivery_block){ (uint32_t)size, sizeof *old, 1, NULL };
    if (old)
        old->next = *current;
    block_unref(queues, queue, old);
    bk_account_charge(queues->accounts, queue->lists->account, BK_QUEUED_BYTES, size);
    queue->lists->block_bytes += size;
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
        .message =
            content ? bk_account_hold(queues->accounts, queue->lists->account, content) : NULL,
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
    block->used = (uint16_t)bk_least(block->used + size, MAX_BLOCK);
    block->refs++;
    __builtin_prefetch(end + PREFETCH_BYTES, 1);
    if (d->origin)
        d->origin->refs++;
    queues->base->stats.queued_messages++;
    return d;
}

void bk_delivery_free(struct bk_queues *queues, struct bk_queue *queue, struct bk_delivery *d)
{
    if (d->message)
        bk_account_let_go(queues->accounts, queue->lists->account, d->message);
    if (d->origin)
        origin_unref(d->origin);
    queues->base->stats.queued_messages--;
    block_unref(queues, queue, block_of(d));
}

/* Absent clients' queues come first, by how long they have been away. Then come the others by what
 * waits in them, and last those that only have messages in flight. */
uint64_t bk_queue_eviction_weight(const struct bk_queues *queues,
                                  const struct bk_queue_lists *lists)
{
    if (!lists->waiting && !bk_queue_flight_bytes(lists->queue))
        return 0;
    int64_t since_ms = bk_queue_absent_since_ms(queues, lists->queue);
    if (since_ms == BK_NEVER)
        return lists->waiting_bytes + 1;
    return (UINT64_C(1) << 61) - bk_least(since_ms > 0 ? (uint64_t)since_ms : 0, UINT64_C(1) << 60);
}

uint64_t bk_queue_fill(const struct bk_queues *queues, const struct bk_queue_lists *lists)
{
    uint64_t max_count = queues->base->settings.max_queued_messages;
    uint64_t max_bytes = queues->base->settings.max_queued_bytes;
    uint64_t bytes =
        lists->waiting ? lists->waiting_bytes + bk_queue_flight_bytes(lists->queue) : 0;
    return bk_most(max_count ? lists->waiting * 1000 / max_count : 0,
                   max_bytes ? bytes * 1000 / max_bytes : 0);
}

static void rank_in_account(struct bk_queues *queues, struct bk_queue_lists *lists)
{
    bk_ranking_raise(&lists->account->holders[BK_QUEUED_BYTES], &lists->in_account[BK_QUEUED_BYTES],
                     bk_queue_eviction_weight(queues, lists));
}

static void rank_by_length(struct bk_queues *queues, struct bk_queue_lists *lists)
{
    const struct broker_settings *settings = &queues->base->settings;
    bk_ranking_raise(&queues->by_length, &lists->by_length, lists->waiting_bytes);
    if (settings->max_queued_messages || settings->max_queued_bytes)
        bk_ranking_raise(&queues->by_fill, &lists->by_fill, bk_queue_fill(queues, lists));
}

void bk_queue_rank(struct bk_queues *queues, struct bk_queue_lists *lists)
{
    rank_in_account(queues, lists);
    rank_by_length(queues, lists);
    bk_ranking_raise(&queues->by_window, &lists->by_window,
                     lists->stages[bk_queue_last_stage(lists->queue, 1)].bytes);
}

/* The window bounds these. Paged out, they would each need a pin to go into a backlog. */
static bool waits_in_memory(const struct bk_message *message)
{
    return message->large && bk_message_body_len(message) < 64 << 10;
}

static inline void count_flight(struct bk_queues *queues, struct bk_queue_lists *lists,
                                const struct bk_delivery *d, size_t size, bool adds)
{
    void (*change)(struct bk_accounts *, struct bk_account *, enum bk_resource, uint64_t) =
        adds ? bk_account_charge : bk_account_refund;
    change(queues->accounts, lists->account, BK_FLIGHT_BYTES, size ? size : BK_RELEASED_BYTES);
    if (size > BK_ORDINARY_BYTES && size - bk_message_body_len(d->message) > BK_ORDINARY_BYTES)
        change(queues->accounts, lists->account, BK_FLIGHT_NAMES,
               size - bk_message_body_len(d->message));
}

static void count_in(struct bk_queues *queues, struct bk_queue_lists *lists, enum bk_stage stage,
                     const struct bk_delivery *d, size_t size)
{
    struct bk_message *message = d->message;
    if (stage >= BK_STAGE_RESEND) {
        count_flight(queues, lists, d, size, true);
        return;
    }
    lists->waiting++;
    lists->waiting_bytes += size;
    rank_by_length(queues, lists);
    if (stage == BK_STAGE_QOS0) {
        size_t own = size - bk_message_size(message) + sizeof *d;
        bk_message_lock(queues->base, message);
        bk_account_charge_shared(queues->accounts, lists->account, BK_QOS0_BYTES, size + sizeof *d,
                                 message->waiting_qos0++ ? own : size + sizeof *d);
        bk_ranking_raise(&lists->account->holders[BK_QOS0_BYTES], &lists->in_account[BK_QOS0_BYTES],
                         lists->stages[stage].bytes);
    } else {
        if (waits_in_memory(message))
            bk_message_lock(queues->base, message);
        queues->window_bytes +=
            size + sizeof *d - (message->waiting++ ? bk_message_size(message) : 0);
        bk_ranking_raise(&queues->by_window, &lists->by_window, lists->stages[stage].bytes);
    }
}

static void count_out(struct bk_queues *queues, struct bk_queue_lists *lists, enum bk_stage stage,
                      const struct bk_delivery *d, size_t size)
{
    struct bk_message *message = d->message;
    if (stage >= BK_STAGE_RESEND) {
        count_flight(queues, lists, d, size, false);
        return;
    }
    lists->waiting--;
    lists->waiting_bytes -= size;
    if (stage != BK_STAGE_QOS0) {
        if (waits_in_memory(message))
            bk_message_unlock(queues->base, message);
        queues->window_bytes -=
            size + sizeof *d - (--message->waiting ? bk_message_size(message) : 0);
        return;
    }
    size_t own = size - bk_message_size(message) + sizeof *d;
    bk_message_unlock(queues->base, message);
    bk_account_refund_shared(queues->accounts, lists->account, BK_QOS0_BYTES, size + sizeof *d,
                             --message->waiting_qos0 ? own : size + sizeof *d);
    if (!lists->stages[stage].count) {
        block_unref(queues, lists->queue, lists->blocks[false]);
        lists->blocks[false] = NULL;
    }
}

void bk_queue_append(struct bk_queues *queues, struct bk_queue *queue, enum bk_stage stage,
                     struct bk_delivery *d)
{
    struct bk_stage_list *list = &bk_queue_lists(queues, queue)->stages[stage];
    d->next = NULL;
    *(list->last ? &list->last->next : &list->first) = d;
    list->last = d;
    list->count++;
    size_t size = bk_delivery_size(d);
    list->bytes += size;

    struct bk_queue_lists *lists = queue->lists;
    count_in(queues, lists, stage, d, size);
    if (!bk_ranking_covers(&lists->account->holders[BK_QUEUED_BYTES],
                           &lists->in_account[BK_QUEUED_BYTES], lists->waiting_bytes + 1))
        rank_in_account(queues, lists);
}

void bk_queue_splice(struct bk_queue_lists *lists, enum bk_stage from, enum bk_stage to)
{
    struct bk_stage_list *moved = &lists->stages[from];
    struct bk_stage_list *list = &lists->stages[to];
    if (!moved->first)
        return;
    *(list->last ? &list->last->next : &list->first) = moved->first;
    list->last = moved->last;
    list->count += moved->count;
    list->bytes += moved->bytes;
    *moved = (struct bk_stage_list){ 0 };
}

/* What was sent last is older than what was still to be sent again. */
void bk_queue_rewind(struct bk_queue *queue)
{
    if (!queue->lists)
        return;
    bk_queue_splice(queue->lists, BK_STAGE_RESEND, BK_STAGE_SENT);
    bk_queue_splice(queue->lists, BK_STAGE_SENT, BK_STAGE_RESEND);
}

static void prefetch_bytes(const void *from, size_t len)
{
    for (size_t at = 0; at < len; at += CACHE_LINE)
        __builtin_prefetch((const uint8_t *)from + at, 1);
}

/* A message has left the cache by the time that it is sent or acknowledged, and more such follow.
 * Asking for a block of them at once lets their misses overlap. */
static void prefetch_from(const struct bk_delivery *d, enum bk_stage stage)
{
    const struct bk_delivery_block *block = block_of(d);
    const void *next = block->next;
    prefetch_bytes(d, block->used - (size_t)d->block_offset * ALIGNMENT);
    for (; d && d->message && block_of(d) == block; d = d->next)
        prefetch_bytes(d->message, stage == BK_STAGE_SENT ? 1 : 3 * CACHE_LINE);
    if (d && next)
        prefetch_bytes(next, MAX_BLOCK);
}

struct bk_delivery *bk_queue_take(struct bk_queues *queues, struct bk_queue *queue,
                                  enum bk_stage stage, struct bk_delivery *previous)
{
    struct bk_stage_list *list = &queue->lists->stages[stage];
    struct bk_delivery **link = previous ? &previous->next : &list->first;
    struct bk_delivery *d = *link;
    if (d->next && queues->prefetched[stage] != block_of(d)) {
        queues->prefetched[stage] = block_of(d);
        prefetch_from(d, stage);
    }
    *link = d->next;
    if (list->last == d)
        list->last = previous;
    list->count--;
    size_t size = bk_delivery_size(d);
    list->bytes -= size;
    count_out(queues, queue->lists, stage, d, size);
    return d;
}

/* Acknowledgements come in order (MQTT-4.6.0-2), so this rarely looks past the first. */
struct bk_delivery *bk_queue_take_id(struct bk_queues *queues, struct bk_queue *queue,
                                     enum bk_stage stage, uint16_t packet_id)
{
    struct bk_delivery *previous = NULL;
    for (struct bk_delivery *d = bk_queue_first(queue, stage); d; previous = d, d = d->next) {
        if (d->packet_id == packet_id)
            return bk_queue_take(queues, queue, stage, previous);
        queues->base->effort++;
    }
    return NULL;
}

/* An origin's deliveries have no identifiers or topics of their own, so what it has been charged
 * follows from its sums. Only in a cluster can any be in flight, and then only for a moment. */
void bk_queue_transfer(struct bk_queues *queues, struct bk_queue_lists *lists,
                       struct bk_account *account)
{
    if (bk_queue_flight_count(lists->queue))
        return;
    const struct bk_stage_list *qos0 = &lists->stages[BK_STAGE_QOS0];
    uint64_t on_disk = lists->waiting - qos0->count - lists->stages[BK_STAGE_HEAD].count -
                       lists->stages[BK_STAGE_TAIL].count;
    const uint64_t charged[] = {
        [BK_QUEUED_BYTES] =
            lists->waiting_bytes + lists->block_bytes + on_disk * sizeof(struct bk_delivery),
        [BK_QOS0_BYTES] = qos0->bytes + qos0->count * sizeof(struct bk_delivery),
    };
    struct bk_account *old = lists->account;
    for (enum bk_resource resource = 0; resource < ARRAY_LEN(charged); resource++) {
        heap_remove(&old->holders[resource], &lists->in_account[resource]);
        bk_account_refund_shared(queues->accounts, old, resource, charged[resource], 0);
        bk_account_charge_shared(queues->accounts, account, resource, charged[resource], 0);
    }
    lists->account = bk_account_ref(account);
    bk_account_unref(queues->accounts, old);
    rank_in_account(queues, lists);
    bk_ranking_raise(&account->holders[BK_QOS0_BYTES], &lists->in_account[BK_QOS0_BYTES],
                     qos0->bytes);
}

void bk_queue_shrink(struct bk_queues *queues, struct bk_queue *queue)
{
    block_unref(queues, queue, queue->lists->blocks[true]);
    queue->lists->blocks[true] = NULL;
}

void bk_queue_tidy(struct bk_queues *queues, struct bk_queue *queue)
{
    struct bk_queue_lists *lists = queue->lists;
    if (!lists || lists->waiting || lists->backlog || bk_queue_flight_count(queue))
        return;
    block_unref(queues, queue, lists->blocks[false]);
    block_unref(queues, queue, lists->blocks[true]);
    heap_remove(&lists->account->holders[BK_QUEUED_BYTES], &lists->in_account[BK_QUEUED_BYTES]);
    if (lists->by_length.place || lists->by_window.place || lists->by_fill.place ||
        lists->in_account[BK_QOS0_BYTES].place) {
        heap_remove(&lists->account->holders[BK_QOS0_BYTES], &lists->in_account[BK_QOS0_BYTES]);
        heap_remove(&queues->by_window, &lists->by_window);
        heap_remove(&queues->by_length, &lists->by_length);
        heap_remove(&queues->by_fill, &lists->by_fill);
    }
    if (list_linked(&lists->in_overdue))
        list_remove(&queues->overdue, &lists->in_overdue);
    bk_account_unref(queues->accounts, lists->account);
    bk_freelist_give(&queues->base->freelist, lists, sizeof *lists);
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
    if (!bk_queue_lists(queues, queue)->free_packet_ids)
        find_free_ids(queue);
    queue->lists->free_packet_ids--;
    queue->last_packet_id = id_after(queue->last_packet_id);
    return queue->last_packet_id;
}
