#include "common/containers/slab.h"

#include <stdint.h>

#include "common/platform/os.h"

struct spare {
    struct spare *next;
};

/* The head of a chunk, which is found from a block by its alignment. */
struct page {
    struct list_node with_room;
    struct spare *spare;
    uint16_t block_size;
    uint16_t taken;
    uint16_t carved; /* bytes; the rest has never been touched */
    _Alignas(SLAB_STEP) uint8_t blocks[];
};

static struct list *pages_for(struct slab *slab, size_t size)
{
    return &slab->with_room[(size - 1) / SLAB_STEP];
}

static bool is_full(const struct page *page)
{
    return !page->spare && sizeof *page + page->carved + page->block_size > OS_CHUNK_BYTES;
}

void *slab_carve(struct slab *slab, size_t size)
{
    struct list *pages = pages_for(slab, size);
    if (!pages->first) {
        struct page *page = mem_checked(os_map_chunk());
        *page = (struct page){ .block_size = (uint16_t)(size + -size % SLAB_STEP) };
        list_prepend(pages, &page->with_room);
    }
    struct page *page = CONTAINER_OF(pages->first, struct page, with_room);
    void *block = page->spare;
    if (block) {
        page->spare = page->spare->next;
    } else {
        block = page->blocks + page->carved;
        page->carved += page->block_size;
    }
    page->taken++;
    if (is_full(page))
        list_remove(pages, &page->with_room);
    return block;
}

void slab_return(struct slab *slab, void *block)
{
    struct page *page = (void *)((uint8_t *)block - (uintptr_t)block % OS_CHUNK_BYTES);
    struct list *pages = pages_for(slab, page->block_size);
    /* Nearly full pages are filled first, which gives the others a chance to empty. */
    if (is_full(page))
        list_prepend(pages, &page->with_room);
    struct spare *spare = block;
    spare->next = page->spare;
    page->spare = spare;
    if (--page->taken)
        return;
    list_remove(pages, &page->with_room);
    os_unmap_chunk(page);
}
