/* Which of one publisher's numbered messages have arrived. It takes memory only for gaps. A zeroed
 * ledger has seen nothing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct ledger_gap {
    uint32_t from;
    uint32_t to; /* exclusive */
};

struct ledger {
    uint32_t next; /* one past the highest number seen */
    size_t gap_count;
    struct ledger_gap *gaps; /* ascending */
};

void ledger_deinit(struct ledger *ledger);
/* False if this number has been entered before. */
bool ledger_enter(struct ledger *ledger, uint32_t number);
