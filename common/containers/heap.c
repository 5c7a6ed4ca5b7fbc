#include "common/containers/heap.h"

#include <stdlib.h>

#include "common/base/mem.h"

static void put(struct heap *h, uint32_t index, struct heap_slot slot)
{
    h->slots[index] = slot;
    slot.node->place = index + 1;
}

/* Moves the hole at index up or down until slot fits there. */
static void settle(struct heap *h, uint32_t index, struct heap_slot slot)
{
    while (index > 0 && h->slots[(index - 1) / 2].key > slot.key) {
        put(h, index, h->slots[(index - 1) / 2]);
        index = (index - 1) / 2;
    }
    for (uint32_t child; (child = index * 2 + 1) < h->count; index = child) {
        if (child + 1 < h->count && h->slots[child + 1].key < h->slots[child].key)
            child++;
        if (h->slots[child].key >= slot.key)
            break;
        put(h, index, h->slots[child]);
    }
    put(h, index, slot);
}

void heap_deinit(struct heap *h)
{
    free(h->slots);
    *h = (struct heap){ 0 };
}

void heap_set(struct heap *h, struct heap_node *node, int64_t key)
{
    if (!node->place) {
        if (h->count == h->cap) {
            h->cap = h->cap ? h->cap * 2 : 16;
            h->slots = mem_realloc(h->slots, h->cap * sizeof *h->slots);
        }
        node->place = ++h->count;
    }
    settle(h, node->place - 1, (struct heap_slot){ key, node });
}

void heap_remove(struct heap *h, struct heap_node *node)
{
    if (!node->place)
        return;
    uint32_t index = node->place - 1;
    node->place = 0;
    if (index < --h->count)
        settle(h, index, h->slots[h->count]);
}

struct heap_node *heap_take(struct heap *h, int64_t limit)
{
    if (!h->count || h->slots[0].key > limit)
        return NULL;
    struct heap_node *node = h->slots[0].node;
    heap_remove(h, node);
    return node;
}
