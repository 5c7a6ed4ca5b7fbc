/* Finds the heaviest of many things whose weights change all the time, and is seldom asked. Each
 * has an upper bound in a heap. Growing within the bound and shrinking cost nothing; the bounds are
 * made exact, from the top, when somebody asks. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/containers/heap.h"

/* What node weighs now; one of 0 leaves the ranking. Below 2^62. */
typedef uint64_t bk_weigh_fn(const struct heap_node *node, const void *context);

static inline bool bk_ranking_covers(const struct heap *ranking, const struct heap_node *node,
                                     uint64_t weight)
{
    return node->place && weight <= (uint64_t)-heap_key(ranking, node);
}

/* Call whenever a weight may have risen. heap_remove() takes a node out. */
static inline void bk_ranking_raise(struct heap *ranking, struct heap_node *node, uint64_t weight)
{
    if (!bk_ranking_covers(ranking, node, weight))
        heap_set(ranking, node, -(int64_t)(weight + weight / 2));
}

/* NULL if nothing has any weight. */
struct heap_node *bk_ranking_top(struct heap *ranking, bk_weigh_fn *weigh, const void *context);
/* Fills out with the heaviest, in order, and returns how many there are. */
size_t bk_ranking_list(struct heap *ranking, bk_weigh_fn *weigh, const void *context,
                       struct heap_node **out, size_t max);
