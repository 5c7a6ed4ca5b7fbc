/* Small blocks that are many and live long, such as those of an idle connection. Blocks of one size
 * fill pages of their own, so they have no header, and short-lived allocations leave no holes
 * between them. A page is freed with its last block. A zeroed slab is empty; one thread at a time.
 */
#pragma once

#include <stdlib.h>

#include "common/containers/list.h"

enum { SLAB_STEP = 8, SLAB_LARGEST = 256 };

struct slab {
    struct list with_room[SLAB_LARGEST / SLAB_STEP];
};

/* For sizes from 1 to SLAB_LARGEST. Blocks are aligned to SLAB_STEP. */
void *slab_carve(struct slab *slab, size_t size);
void slab_return(struct slab *slab, void *block);

static inline bool slab_holds(size_t size)
{
#ifdef __SANITIZE_ADDRESS__
    size = SLAB_LARGEST + 1; /* the sanitizer guards only blocks that it has allocated itself */
#endif
    return size <= SLAB_LARGEST;
}

/* For any size but 0. */
static inline void *slab_take(struct slab *slab, size_t size)
{
    return slab_holds(size) ? slab_carve(slab, size) : mem_alloc(size);
}

/* size is what the block was taken with. */
static inline void slab_give(struct slab *slab, void *block, size_t size)
{
    if (slab_holds(size))
        slab_return(slab, block);
    else
        free(block);
}
