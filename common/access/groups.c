#include "common/access/groups.h"

#include <stdlib.h>

#include "common/base/mem.h"

/* The name's slot, or the free one that it would get. */
static struct group_slot *slot_of(const struct group_table *table, struct bytes name)
{
    size_t at = bytes_hash(name, 0) & table->mask;
    while (table->slots[at].group && !bytes_equal(table->slots[at].name, name))
        at = (at + 1) & table->mask;
    return &table->slots[at];
}

void group_table_init(struct group_table *table, const struct groups *groups)
{
    size_t size = 1;
    while (size < 2 * groups->count)
        size *= 2;
    *table = (struct group_table){ mem_zalloc(size * sizeof *table->slots), size - 1 };
    for (size_t i = 0; i < groups->count; i++) {
        struct bytes name = bytes_str(groups->items[i].name);
        *slot_of(table, name) = (struct group_slot){ name, &groups->items[i] };
    }
}

void group_table_deinit(struct group_table *table)
{
    free(table->slots);
    *table = (struct group_table){ 0 };
}

const struct group *group_table_find(const struct group_table *table, struct bytes name)
{
    return table && table->slots ? slot_of(table, name)->group : NULL;
}
