/* The rate buckets of owners that have no account at present, kept until they are full again.
 * Without them a user that connects for each message would never be limited. */
#pragma once

#include "brokerd/rules/rate.h"
#include "common/base/bytes.h"
#include "common/containers/heap.h"
#include "common/containers/table.h"

/* Zeroed, it is empty. */
struct bk_saved_rates {
    struct table by_owner;
    struct heap by_end;
    size_t bytes;
    /* An outside source can admit any number of names. Past this, those that are full soonest go.
     */
    size_t most_bytes;
};

/* What tells one owner from another. */
struct bk_owner_key {
    uint64_t number;
    struct bytes name;
};

static inline uint64_t bk_owner_key_hash(struct bk_owner_key key)
{
    return bytes_hash(key.name, key.number);
}

static inline bool bk_owner_key_equal(struct bk_owner_key a, struct bk_owner_key b)
{
    return a.number == b.number && bytes_equal(a.name, b.name);
}

/* Takes rates, which may be NULL. */
void bk_saved_rates_keep(struct bk_saved_rates *saved, struct bk_owner_key owner,
                         struct bk_rates *rates, int64_t now_ms);
/* Gives them back; NULL if there are none. */
struct bk_rates *bk_saved_rates_take(struct bk_saved_rates *saved, struct bk_owner_key owner);
/* Leaves it empty, and holding no memory. */
void bk_saved_rates_clear(struct bk_saved_rates *saved);
