/* How full the broker is, and who fills it. What these borrow is valid until the core next runs. */
#pragma once

#include "brokerd/core/api/login.h"
#include "brokerd/core/api/stats.h"

struct bk_core;

enum { BK_USAGE_MAX = 20 }; /* entries of any one list */

enum bk_total {
    BK_TOTAL_QUEUED,
    BK_TOTAL_QOS0,
    BK_TOTAL_IN_FLIGHT,
    BK_TOTAL_WINDOW,
    BK_TOTAL_PAYLOADS,
    BK_TOTAL_RETAINED,
    BK_TOTAL_RETAINED_MEMORY,
    BK_TOTAL_DELAYED,
    BK_TOTAL_DELAYED_MEMORY,
    BK_TOTAL_DELAYED_MESSAGES,
    BK_TOTAL_SESSIONS,
    BK_TOTAL_OFFLINE_SESSIONS,
    BK_TOTAL_BUFFERS,
    BK_TOTAL_COUNT,
};

struct bk_usage_total {
    uint64_t used;
    uint64_t limit; /* 0 for none */
};

struct bk_usage {
    uint64_t memory_limit_bytes; /* maxMemoryBytes as it is in force, or 0 */
    uint64_t
        connection_limit_bytes; /* its share for sockets and TLS, which the core does not see */
    uint64_t queued_on_disk_bytes;
    struct bk_usage_total totals[BK_TOTAL_COUNT];
};

struct bk_usage bk_core_usage(const struct bk_core *core);

struct bk_usage_queue {
    uint8_t kind;
    const char *label; /* of a named receiver's type; otherwise NULL */
    struct bytes name;
    struct bytes username; /* of the owner who is charged for it */
    bool online;
    uint64_t messages; /* that wait */
    uint64_t bytes;
    uint64_t messages_on_disk;
    int64_t oldest_utc_ms;
    uint64_t fill; /* in thousandths of the nearer of its own limits; 0 without any */
};

/* Each fills out, the largest first, and returns how many there are. */
size_t bk_core_longest_queues(struct bk_core *core, struct bk_usage_queue out[BK_USAGE_MAX]);
size_t bk_core_fullest_queues(struct bk_core *core, struct bk_usage_queue out[BK_USAGE_MAX]);
/* The queue that would be the first to lose a message to maxTotalQueuedBytes. False if none. */
bool bk_core_first_to_lose(struct bk_core *core, struct bk_usage_queue *out);

struct bk_usage_owner {
    enum bk_source source;
    struct bytes name;
    uint64_t queued_bytes;
    uint64_t retained_bytes;
    uint64_t delayed_bytes;
    uint64_t session_bytes;
    uint64_t offline_sessions;
};

/* by is one of the totals that struct bk_usage_owner has a member for. */
size_t bk_core_largest_owners(struct bk_core *core, enum bk_total by,
                              struct bk_usage_owner out[BK_USAGE_MAX]);

/* Who has lost acknowledged messages since that was last cleared. *others gets the number that
 * sessions which are no longer named have lost. */
size_t bk_core_losses(const struct bk_core *core, struct bk_loss out[BK_USAGE_MAX],
                      uint64_t *others);
/* Of the named receivers of this kind, or NULL if there is none now. */
const char *bk_core_label(const struct bk_core *core, uint8_t kind);
void bk_core_clear_losses(struct bk_core *core);
