/* A weight-balanced tree with the parameters (3, 2): subtree sizes give both balance and rank. */
#include "common/containers/tree.h"

#include <stdbool.h>

static size_t size_of(const struct tree_node *node)
{
    return node ? node->size : 0;
}

static size_t weight(const struct tree_node *node)
{
    return size_of(node) + 1;
}

static void recount(struct tree_node *node)
{
    node->size = size_of(node->child[0]) + size_of(node->child[1]) + 1;
}

/* Lifts the child on the given side above node. */
static struct tree_node *rotate(struct tree_node *node, int side)
{
    struct tree_node *top = node->child[side];
    node->child[side] = top->child[!side];
    top->child[!side] = node;
    recount(node);
    recount(top);
    return top;
}

static struct tree_node *rebalance(struct tree_node *node)
{
    recount(node);
    int side = weight(node->child[1]) > weight(node->child[0]);
    struct tree_node *heavy = node->child[side];
    if (weight(heavy) <= 3 * weight(node->child[!side]))
        return node;
    if (weight(heavy->child[!side]) >= 2 * weight(heavy->child[side]))
        node->child[side] = rotate(heavy, !side);
    return rotate(node, side);
}

static struct tree_node *insert_below(const struct tree *t, struct tree_node *at, const void *key,
                                      struct tree_node *node)
{
    if (!at)
        return node;
    int side = t->compare(key, at) > 0;
    at->child[side] = insert_below(t, at->child[side], key, node);
    return rebalance(at);
}

void tree_insert(struct tree *t, const void *key, struct tree_node *node)
{
    *node = (struct tree_node){ .size = 1 };
    t->root = insert_below(t, t->root, key, node);
}

static struct tree_node *remove_first(struct tree_node *at, struct tree_node **removed)
{
    if (!at->child[0]) {
        *removed = at;
        return at->child[1];
    }
    at->child[0] = remove_first(at->child[0], removed);
    return rebalance(at);
}

static struct tree_node *remove_below(const struct tree *t, struct tree_node *at, const void *key,
                                      struct tree_node **removed)
{
    if (!at)
        return NULL;
    int order = t->compare(key, at);
    if (order) {
        at->child[order > 0] = remove_below(t, at->child[order > 0], key, removed);
        return rebalance(at);
    }
    *removed = at;
    if (!at->child[1])
        return at->child[0];
    struct tree_node *successor;
    struct tree_node *right = remove_first(at->child[1], &successor);
    successor->child[0] = at->child[0];
    successor->child[1] = right;
    return rebalance(successor);
}

struct tree_node *tree_remove(struct tree *t, const void *key)
{
    struct tree_node *removed = NULL;
    t->root = remove_below(t, t->root, key, &removed);
    return removed;
}

struct tree_node *tree_find(const struct tree *t, const void *key)
{
    struct tree_node *at = t->root;
    for (int order; at && (order = t->compare(key, at)) != 0;)
        at = at->child[order > 0];
    return at;
}

static struct tree_node *seek(const struct tree *t, const void *key, bool inclusive)
{
    struct tree_node *best = NULL;
    for (struct tree_node *at = t->root; at;) {
        int order = t->compare(key, at);
        if (order == 0 && inclusive)
            return at;
        if (order < 0)
            best = at;
        at = at->child[order >= 0];
    }
    return best;
}

struct tree_node *tree_from(const struct tree *t, const void *key)
{
    return seek(t, key, true);
}

struct tree_node *tree_after(const struct tree *t, const void *key)
{
    return seek(t, key, false);
}

struct tree_node *tree_at(const struct tree *t, size_t rank)
{
    struct tree_node *at = t->root;
    while (at && rank != size_of(at->child[0])) {
        int side = rank > size_of(at->child[0]);
        if (side)
            rank -= weight(at->child[0]);
        at = at->child[side];
    }
    return at;
}

size_t tree_rank(const struct tree *t, const void *key)
{
    size_t rank = 0;
    for (const struct tree_node *at = t->root; at;) {
        int side = t->compare(key, at) > 0;
        if (side)
            rank += weight(at->child[0]);
        at = at->child[side];
    }
    return rank;
}
