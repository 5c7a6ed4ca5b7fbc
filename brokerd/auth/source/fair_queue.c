#include "brokerd/auth/source/fair_queue.h"

#include <stdlib.h>

#include "common/base/bytes.h"

/* The waiting nodes of one address. A lane is freed when it empties. */
struct bk_fair_lane {
    struct table_node by_origin;
    struct list_node turn;
    struct heap_node by_length;
    struct list nodes;
    int64_t length;
    uint8_t origin[sizeof(((struct address *)NULL)->ip)];
};

void bk_fair_queue_deinit(struct bk_fair_queue *queue)
{
    table_deinit(&queue->lanes);
    heap_deinit(&queue->longest);
}

static struct bk_fair_lane *lane_for(struct bk_fair_queue *queue, const struct address *from)
{
    struct bk_fair_lane wanted = { 0 };
    struct address network = address_network(from);
    memcpy(wanted.origin, network.ip, sizeof wanted.origin);

    uint64_t hash = bytes_hash(bytes_of(wanted.origin, sizeof wanted.origin), 0);
    for (struct table_node *n = table_find(&queue->lanes, hash); n; n = table_find_next(n)) {
        struct bk_fair_lane *lane = CONTAINER_OF(n, struct bk_fair_lane, by_origin);
        if (memcmp(lane->origin, wanted.origin, sizeof wanted.origin) == 0)
            return lane;
    }
    struct bk_fair_lane *lane = mem_alloc(sizeof *lane);
    *lane = wanted;
    table_insert(&queue->lanes, &lane->by_origin, hash);
    list_append(&queue->turns, &lane->turn);
    return lane;
}

struct bk_fair_node *bk_fair_queue_push(struct bk_fair_queue *queue, struct bk_fair_node *node,
                                        const struct address *from)
{
    struct bk_fair_lane *lane = lane_for(queue, from);
    node->lane = lane;
    list_append(&lane->nodes, &node->in_lane);
    lane->length++;
    heap_set(&queue->longest, &lane->by_length, -lane->length);
    if (++queue->count <= queue->capacity)
        return NULL;

    struct bk_fair_lane *longest =
        CONTAINER_OF(heap_first(&queue->longest), struct bk_fair_lane, by_length);
    if (longest->length > lane->length)
        node = CONTAINER_OF(longest->nodes.first->prev, struct bk_fair_node, in_lane);
    bk_fair_queue_remove(queue, node);
    return node;
}

struct bk_fair_node *bk_fair_queue_pop(struct bk_fair_queue *queue)
{
    struct list_node *turn = list_shift(&queue->turns);
    if (!turn)
        return NULL;
    list_append(&queue->turns, turn);
    struct bk_fair_lane *lane = CONTAINER_OF(turn, struct bk_fair_lane, turn);
    struct bk_fair_node *node = CONTAINER_OF(lane->nodes.first, struct bk_fair_node, in_lane);
    bk_fair_queue_remove(queue, node);
    return node;
}

void bk_fair_queue_remove(struct bk_fair_queue *queue, struct bk_fair_node *node)
{
    struct bk_fair_lane *lane = node->lane;
    node->lane = NULL;
    list_remove(&lane->nodes, &node->in_lane);
    queue->count--;
    if (--lane->length > 0) {
        heap_set(&queue->longest, &lane->by_length, -lane->length);
        return;
    }
    heap_remove(&queue->longest, &lane->by_length);
    list_remove(&queue->turns, &lane->turn);
    table_remove(&queue->lanes, &lane->by_origin);
    free(lane);
}
