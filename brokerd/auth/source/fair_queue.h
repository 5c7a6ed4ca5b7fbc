/* A bounded queue in which addresses take turns, so that one of them, however much it sends, delays
 * the others by one place each round. An IPv6 network of /64 counts as one address. Not locked. */
#pragma once

#include "common/base/address.h"
#include "common/containers/heap.h"
#include "common/containers/list.h"
#include "common/containers/table.h"

struct bk_fair_node {
    struct list_node in_lane;
    struct bk_fair_lane *lane; /* NULL outside a queue */
};

/* A zeroed one with a capacity is empty. It owns no nodes. */
struct bk_fair_queue {
    size_t capacity;
    size_t count;
    struct table lanes;
    struct list turns;
    struct heap longest;
};

/* The queue must be empty. */
void bk_fair_queue_deinit(struct bk_fair_queue *queue);

/* Returns the node for which there is no room, or NULL. That is the newest of the address that has
 * most, so it is node itself unless another address has more. */
struct bk_fair_node *bk_fair_queue_push(struct bk_fair_queue *queue, struct bk_fair_node *node,
                                        const struct address *from);
/* NULL when empty. */
struct bk_fair_node *bk_fair_queue_pop(struct bk_fair_queue *queue);
void bk_fair_queue_remove(struct bk_fair_queue *queue, struct bk_fair_node *node);
