/* Recycles the blocks that traffic takes and returns, so that the steady state never reaches
 * malloc. A zeroed pool is empty. */
#pragma once

#include <stddef.h>

enum { BK_POOL_CLASSES = 72 };

struct bk_pool {
    struct bk_spare *spare[BK_POOL_CLASSES];
    size_t spare_bytes;
};

void *bk_pool_take(struct bk_pool *pool, size_t size) __attribute__((returns_nonnull));
/* size is what the block was taken with. */
void bk_pool_give(struct bk_pool *pool, void *block, size_t size);
/* Frees the spare blocks. */
void bk_pool_trim(struct bk_pool *pool);
