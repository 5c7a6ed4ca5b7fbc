#include "brokerd/core/base/freelist.h"

#include <stdlib.h>

#include "common/base/mem.h"

enum { FINE_STEP = 16, FINE_LIMIT = 512, FINE_LIMIT_BITS = 9, LARGEST = 256 << 10 };

struct bk_spare {
    struct bk_spare *next;
};

/* Rounds *size up: small ones to a fine step, the others to a quarter of a power of two. */
static size_t size_class(size_t *size)
{
    if (*size <= FINE_LIMIT) {
        size_t steps = (*size + FINE_STEP - 1) / FINE_STEP;
        *size = steps * FINE_STEP;
        return steps;
    }
    size_t bits = 63 - (size_t)__builtin_clzll(*size - 1);
    size_t quarters = ((*size - 1) >> (bits - 2)) + 1; /* 5 to 8 */
    *size = quarters << (bits - 2);
    return FINE_LIMIT / FINE_STEP + (bits - FINE_LIMIT_BITS) * 4 + quarters - 4;
}

void *bk_freelist_take(struct bk_freelist *freelist, size_t size)
{
    if (size > LARGEST)
        return mem_alloc(size);
    struct bk_spare **list = &freelist->spare[size_class(&size)];
    struct bk_spare *block = *list;
    if (!block)
        return mem_alloc(size);
    *list = block->next;
    __builtin_prefetch(*list, 1);
    freelist->spare_bytes -= size;
    return block;
}

void bk_freelist_give(struct bk_freelist *freelist, void *block, size_t size)
{
    if (size > LARGEST || freelist->spare_bytes + size > freelist->most_bytes) {
        free(block);
        return;
    }
    struct bk_spare **list = &freelist->spare[size_class(&size)];
    struct bk_spare *spare = block;
    spare->next = *list;
    *list = spare;
    freelist->spare_bytes += size;
}

void bk_freelist_trim(struct bk_freelist *freelist)
{
    for (size_t i = 0; i < BK_FREELIST_CLASSES; i++) {
        for (struct bk_spare *block = freelist->spare[i], *next; block; block = next) {
            next = block->next;
            free(block);
        }
    }
    *freelist = (struct bk_freelist){ .most_bytes = freelist->most_bytes };
}

void bk_freelist_limit(struct bk_freelist *freelist, size_t most_bytes)
{
#ifdef __SANITIZE_ADDRESS__
    most_bytes = 0; /* recycling would hide a use after free */
#endif
    freelist->most_bytes = most_bytes;
}
