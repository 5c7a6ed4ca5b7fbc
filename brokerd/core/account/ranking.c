#include "brokerd/core/account/ranking.h"

struct heap_node *bk_ranking_top(struct heap *ranking, bk_weigh_fn *weigh, const void *context)
{
    for (struct heap_node *node; (node = heap_first(ranking));) {
        int64_t key = -(int64_t)weigh(node, context);
        if (!key)
            heap_remove(ranking, node);
        else if (key != heap_first_key(ranking))
            heap_set(ranking, node, key);
        else
            return node;
    }
    return NULL;
}

size_t bk_ranking_list(struct heap *ranking, bk_weigh_fn *weigh, const void *context,
                       struct heap_node **out, size_t max)
{
    size_t count = 0;
    for (; count < max && (out[count] = bk_ranking_top(ranking, weigh, context)); count++)
        heap_remove(ranking, out[count]);
    for (size_t i = 0; i < count; i++)
        heap_set(ranking, out[i], -(int64_t)weigh(out[i], context));
    return count;
}
