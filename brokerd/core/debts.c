#include "brokerd/core/debts.h"

#include <stdlib.h>

#include "common/base/mem.h"

/* An outside source can admit any number of names. Past this, the debts that end soonest go. */
enum { MAX_BYTES = 16 << 20 };

struct debt {
    struct table_node by_owner;
    struct heap_node by_end;
    struct bk_rates *rates;
};

static size_t size_of(const struct debt *debt)
{
    return sizeof *debt + sizeof *debt->rates + debt->rates->limit_count * sizeof(double);
}

static struct bk_rates *settle(struct bk_debts *debts, struct debt *debt)
{
    struct bk_rates *rates = debt->rates;
    debts->bytes -= size_of(debt);
    table_remove(&debts->by_owner, &debt->by_owner);
    heap_remove(&debts->by_end, &debt->by_end);
    free(debt);
    return rates;
}

static void forgive_first(struct bk_debts *debts)
{
    free(settle(debts, CONTAINER_OF(heap_first(&debts->by_end), struct debt, by_end)));
}

void bk_debts_keep(struct bk_debts *debts, uint64_t owner, struct bk_rates *rates, int64_t now_ms)
{
    if (!rates)
        return;
    struct debt *debt = mem_alloc(sizeof *debt);
    *debt = (struct debt){ .rates = rates };
    debts->bytes += size_of(debt);
    table_insert(&debts->by_owner, &debt->by_owner, owner);
    heap_set(&debts->by_end, &debt->by_end, bk_rates_full_ms(rates));
    while (heap_first_key(&debts->by_end) <= now_ms || debts->bytes > MAX_BYTES)
        forgive_first(debts);
}

struct bk_rates *bk_debts_take(struct bk_debts *debts, uint64_t owner)
{
    struct table_node *node = table_find(&debts->by_owner, owner);
    return node ? settle(debts, CONTAINER_OF(node, struct debt, by_owner)) : NULL;
}

void bk_debts_clear(struct bk_debts *debts)
{
    while (heap_first(&debts->by_end))
        forgive_first(debts);
    table_deinit(&debts->by_owner);
    heap_deinit(&debts->by_end);
    *debts = (struct bk_debts){ 0 };
}
