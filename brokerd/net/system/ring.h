/* A bounded queue of records from one thread to another, without locks.
 *
 * Positions only grow, and are compared by their difference. The writer adds records and then
 * publishes them; the reader uses them in place and then releases them. A record that starts near
 * the end runs on into spare room behind it, so each is in one piece. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/base/mem.h"

/* Keeps what different threads write in different cache lines. */
#define BK_CACHE_GAP(name) char name[128]

struct bk_ring {
    uint8_t *bytes;
    size_t size; /* a power of two */
    BK_CACHE_GAP(before_writer);
    size_t written; /* the writer's own */
    BK_CACHE_GAP(before_published);
    atomic_size_t published;
    BK_CACHE_GAP(before_released);
    atomic_size_t released;
    BK_CACHE_GAP(after_released);
};

/* ring is zeroed. Its bytes are released with free(). */
static inline void bk_ring_init(struct bk_ring *ring, size_t size, size_t largest_record)
{
    ring->bytes = mem_alloc(size + largest_record);
    ring->size = size;
}

static inline size_t bk_ring_aligned(size_t size)
{
    return size + -size % sizeof(uint64_t);
}

static inline void *bk_ring_at(const struct bk_ring *ring, size_t position)
{
    return ring->bytes + (position & (ring->size - 1));
}

static inline bool bk_ring_reached(size_t position, size_t goal)
{
    return position - goal <= SIZE_MAX / 2;
}

/* For the writer. */
static inline size_t bk_ring_unpublished(const struct bk_ring *ring)
{
    return ring->written - atomic_load_explicit(&ring->published, memory_order_relaxed);
}

/* False if there was nothing new. */
static inline bool bk_ring_publish(struct bk_ring *ring)
{
    if (!bk_ring_unpublished(ring))
        return false;
    atomic_store(&ring->published, ring->written);
    return true;
}

/* For the reader: where the next record starts, if it has released all that it has used. */
static inline size_t bk_ring_read_position(const struct bk_ring *ring)
{
    return atomic_load_explicit(&ring->released, memory_order_relaxed);
}

static inline bool bk_ring_has_records(const struct bk_ring *ring)
{
    return atomic_load(&ring->published) != bk_ring_read_position(ring);
}
