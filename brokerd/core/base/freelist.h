/* Recycles the blocks that traffic takes and returns, so that the steady state never reaches
 * malloc. A zeroed free list is empty, and keeps nothing until it has a limit. */
#pragma once

#include <stddef.h>

enum { BK_FREELIST_CLASSES = 72 };

struct bk_freelist {
    struct bk_spare *spare[BK_FREELIST_CLASSES];
    size_t spare_bytes;
    size_t most_bytes;
};

void bk_freelist_limit(struct bk_freelist *freelist, size_t most_bytes);
void *bk_freelist_take(struct bk_freelist *freelist, size_t size) __attribute__((returns_nonnull));
/* size is what the block was taken with. */
void bk_freelist_give(struct bk_freelist *freelist, void *block, size_t size);
/* Frees the spare blocks. */
void bk_freelist_trim(struct bk_freelist *freelist);
