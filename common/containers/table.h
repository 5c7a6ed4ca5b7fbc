/* An intrusive hash table. Callers hash with bytes_hash() and compare keys themselves:
 *
 *     for (struct table_node *n = table_find(t, hash); n; n = table_find_next(n))
 *
 * A zeroed table is empty. It owns no nodes. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct table_node {
    struct table_node *next;
    uint64_t hash;
};

struct table {
    struct table_node **buckets;
    size_t size; /* 0 or a power of two */
    size_t count;
};

void table_deinit(struct table *t);
void table_insert(struct table *t, struct table_node *node, uint64_t hash);
void table_remove(struct table *t, struct table_node *node);

/* Walks every node, starting from NULL. The table must not change meanwhile, though the previous
 * node may be freed once its successor is known. */
struct table_node *table_walk(const struct table *t, const struct table_node *previous);

static inline struct table_node *table_seek(struct table_node *node, uint64_t hash)
{
    while (node && node->hash != hash)
        node = node->next;
    return node;
}

static inline struct table_node *table_find(const struct table *t, uint64_t hash)
{
    return t->size ? table_seek(t->buckets[hash & (t->size - 1)], hash) : NULL;
}

static inline struct table_node *table_find_next(const struct table_node *node)
{
    return table_seek(node->next, node->hash);
}
