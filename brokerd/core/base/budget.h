/* How maxMemoryBytes and the disk are divided. Each use has a share of its own, so that filling one
 * takes nothing from another. docs/sizing.md has the table for users. */
#pragma once

#include "brokerd/store/journal.h"
#include "proto-ipc/model/settings.h"

/* What is divided when there is no limit. */
#define BK_NO_MEMORY_LIMIT (UINT64_C(1) << 56)

/* All in bytes. */
struct bk_budget {
    uint64_t machine; /* the memory that this process may use, or 0 if that is not known */
    uint64_t threads; /* what the I/O threads take of it */

    bool spills;       /* there is a store to move messages to */
    uint64_t memory;   /* maxMemoryBytes as it is in force; 0 for no limit */
    uint64_t queued;   /* maxTotalQueuedBytes likewise */
    uint64_t window;   /* of the messages that wait in memory, in all queues */
    uint64_t chunk;    /* of those that go to disk together */
    uint64_t flight;   /* in flight, in all queues */
    uint64_t qos0;     /* waiting at QoS 0, in all queues */
    uint64_t bodies;   /* large payloads that could be paged out */
    uint64_t pins;     /* messages that backlogs share, less their payloads */
    uint64_t retained; /* these two without what could be paged out */
    uint64_t delayed;
    uint64_t messages; /* all of them, likewise */
    uint64_t sessions;
    uint64_t buffers;
    uint64_t login;
    uint64_t connections;
    uint64_t seen;        /* the ids of messages from other brokers; see route/seen.h */
    uint64_t spare;       /* blocks in the free list */
    uint64_t saved_rates; /* of owners who have left */
    uint64_t behind;      /* unwritten changes, beyond which writers are slowed */
    uint64_t swamped;
};

/* journal is NULL without persistence. queued_bytes is what the queues hold now. */
void bk_budget_divide(struct bk_budget *budget, const struct broker_settings *settings,
                      const struct bk_journal *journal, uint64_t queued_bytes);

static inline uint64_t bk_least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t bk_most(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}
