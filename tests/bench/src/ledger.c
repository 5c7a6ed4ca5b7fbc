#include "tests/bench/src/ledger.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"

void ledger_deinit(struct ledger *ledger)
{
    free(ledger->gaps);
    *ledger = (struct ledger){ 0 };
}

static void insert_gap(struct ledger *ledger, size_t index, struct ledger_gap gap)
{
    if (gap.from == gap.to)
        return;
    ledger->gaps = mem_realloc(ledger->gaps, (ledger->gap_count + 1) * sizeof gap);
    memmove(ledger->gaps + index + 1, ledger->gaps + index,
            (ledger->gap_count++ - index) * sizeof gap);
    ledger->gaps[index] = gap;
}

static int locate(const void *key, const void *member)
{
    uint32_t number = *(const uint32_t *)key;
    const struct ledger_gap *gap = member;
    return (number >= gap->to) - (number < gap->from);
}

bool ledger_enter(struct ledger *ledger, uint32_t number)
{
    if (number >= ledger->next) {
        insert_gap(ledger, ledger->gap_count, (struct ledger_gap){ ledger->next, number });
        ledger->next = number + 1;
        return true;
    }
    struct ledger_gap *gap =
        ledger->gap_count ? bsearch(&number, ledger->gaps, ledger->gap_count, sizeof *gap, locate)
                          : NULL;
    if (!gap)
        return false;
    size_t index = (size_t)(gap - ledger->gaps);
    struct ledger_gap before = { gap->from, number };
    gap->from = number + 1;
    if (gap->from == gap->to)
        memmove(gap, gap + 1, (--ledger->gap_count - index) * sizeof *gap);
    insert_gap(ledger, index, before);
    return true;
}
