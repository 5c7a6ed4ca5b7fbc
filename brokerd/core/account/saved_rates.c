#include "brokerd/core/account/saved_rates.h"

#include <stdlib.h>

#include "common/base/mem.h"

struct entry {
    struct table_node by_owner;
    struct heap_node by_end;
    struct bk_rates *rates;
    struct bk_owner_key owner; /* its name follows the entry */
};

static size_t size_of(const struct entry *entry)
{
    return sizeof *entry + entry->owner.name.len + sizeof *entry->rates +
           entry->rates->limit_count * sizeof(double);
}

static struct bk_rates *take(struct bk_saved_rates *saved, struct entry *entry)
{
    struct bk_rates *rates = entry->rates;
    saved->bytes -= size_of(entry);
    table_remove(&saved->by_owner, &entry->by_owner);
    heap_remove(&saved->by_end, &entry->by_end);
    free(entry);
    return rates;
}

static void forget_first(struct bk_saved_rates *saved)
{
    free(take(saved, CONTAINER_OF(heap_first(&saved->by_end), struct entry, by_end)));
}

void bk_saved_rates_keep(struct bk_saved_rates *saved, struct bk_owner_key owner,
                         struct bk_rates *rates, int64_t now_ms)
{
    if (!rates)
        return;
    struct entry *entry = mem_alloc(sizeof *entry + owner.name.len);
    *entry = (struct entry){ .rates = rates,
                             .owner = { owner.number, bytes_of(entry + 1, owner.name.len) } };
    bytes_put((uint8_t *)(entry + 1), owner.name);
    saved->bytes += size_of(entry);
    table_insert(&saved->by_owner, &entry->by_owner, bk_owner_key_hash(owner));
    heap_set(&saved->by_end, &entry->by_end, bk_rates_full_ms(rates));
    while (heap_first_key(&saved->by_end) <= now_ms || saved->bytes > saved->most_bytes)
        forget_first(saved);
}

struct bk_rates *bk_saved_rates_take(struct bk_saved_rates *saved, struct bk_owner_key owner)
{
    for (struct table_node *n = table_find(&saved->by_owner, bk_owner_key_hash(owner)); n;
         n = table_find_next(n)) {
        struct entry *entry = CONTAINER_OF(n, struct entry, by_owner);
        if (bk_owner_key_equal(entry->owner, owner))
            return take(saved, entry);
    }
    return NULL;
}

void bk_saved_rates_clear(struct bk_saved_rates *saved)
{
    while (heap_first(&saved->by_end))
        forget_first(saved);
    table_deinit(&saved->by_owner);
    heap_deinit(&saved->by_end);
    *saved = (struct bk_saved_rates){ .most_bytes = saved->most_bytes };
}
