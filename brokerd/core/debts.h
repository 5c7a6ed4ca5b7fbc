/* The rate buckets of owners that have no session, kept until they are full again. Without them a
 * user that connects for each message would never be limited. */
#pragma once

#include "brokerd/rules/rate.h"
#include "common/containers/heap.h"
#include "common/containers/table.h"

/* Zeroed, it is empty. */
struct bk_debts {
    struct table by_owner;
    struct heap by_end;
    size_t bytes;
};

/* Takes rates, which may be NULL. owner is the seeded hash of an identity. */
void bk_debts_keep(struct bk_debts *debts, uint64_t owner, struct bk_rates *rates, int64_t now_ms);
/* Gives them back; NULL if there are none. */
struct bk_rates *bk_debts_take(struct bk_debts *debts, uint64_t owner);
/* Leaves it empty, and holding no memory. */
void bk_debts_clear(struct bk_debts *debts);
