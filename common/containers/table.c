#include "common/containers/table.h"

#include <stdlib.h>

#include "common/base/mem.h"

enum { MIN_BUCKETS = 16 };

static struct table_node **bucket_of(const struct table *t, uint64_t hash)
{
    return &t->buckets[hash & (t->size - 1)];
}

static void link_node(struct table *t, struct table_node *node)
{
    struct table_node **bucket = bucket_of(t, node->hash);
    node->next = *bucket;
    *bucket = node;
}

static void resize(struct table *t, size_t size)
{
    struct table old = *t;
    t->buckets = mem_zalloc(size * sizeof(struct table_node *));
    t->size = size;
    for (size_t i = 0; i < old.size; i++) {
        for (struct table_node *node = old.buckets[i], *next; node; node = next) {
            next = node->next;
            link_node(t, node);
        }
    }
    free(old.buckets);
}

void table_deinit(struct table *t)
{
    free(t->buckets);
    *t = (struct table){ 0 };
}

void table_insert(struct table *t, struct table_node *node, uint64_t hash)
{
    if (t->count >= t->size)
        resize(t, t->size ? t->size * 2 : MIN_BUCKETS);
    node->hash = hash;
    link_node(t, node);
    t->count++;
}

void table_remove(struct table *t, struct table_node *node)
{
    struct table_node **link = bucket_of(t, node->hash);
    while (*link != node)
        link = &(*link)->next;
    *link = node->next;
    if (--t->count < t->size / 8 && t->size > MIN_BUCKETS)
        resize(t, t->size / 2);
}

struct table_node *table_walk(const struct table *t, const struct table_node *previous)
{
    if (previous && previous->next)
        return previous->next;
    for (size_t i = previous ? (previous->hash & (t->size - 1)) + 1 : 0; i < t->size; i++) {
        if (t->buckets[i])
            return t->buckets[i];
    }
    return NULL;
}
