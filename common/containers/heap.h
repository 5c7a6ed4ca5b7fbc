/* A priority queue, smallest key first; the usual key is a deadline. A member costs its owner
 * four bytes. Zeroed heaps and nodes are valid. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct heap_node {
    uint32_t place; /* index + 1, or 0 outside the heap */
};

struct heap_slot {
    int64_t key;
    struct heap_node *node;
};

struct heap {
    struct heap_slot *slots;
    uint32_t count;
    uint32_t cap;
};

void heap_deinit(struct heap *h);
/* Inserts node, or moves it to its new key. */
void heap_set(struct heap *h, struct heap_node *node, int64_t key);
/* Accepts a node that is outside the heap. */
void heap_remove(struct heap *h, struct heap_node *node);
/* Removes and returns the first node if its key is at most limit; otherwise NULL. */
struct heap_node *heap_take(struct heap *h, int64_t limit);

static inline struct heap_node *heap_first(const struct heap *h)
{
    return h->count ? h->slots[0].node : (struct heap_node *)0;
}

/* INT64_MAX when empty. */
static inline int64_t heap_first_key(const struct heap *h)
{
    return h->count ? h->slots[0].key : INT64_MAX;
}

/* node must be in the heap. */
static inline int64_t heap_key(const struct heap *h, const struct heap_node *node)
{
    return h->slots[node->place - 1].key;
}
