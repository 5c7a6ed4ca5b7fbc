/* Whether an account may hold more, and who gives way when a total is over its limit.
 * docs/security.md states these rules for users. */
#pragma once

#include "brokerd/core/account/account.h"

/* Once a limit on bytes is reached only what is out of the ordinary is refused, so that whoever
 * filled it does not lock the others out. */
enum {
    BK_ORDINARY_BYTES = 1024,
    BK_ORDINARY_COUNT = 32, /* of a session's subscriptions, or of an owner's offline sessions */
};

struct bk_claim {
    uint64_t amount;
    uint64_t replaces; /* what is given back in exchange */
    size_t count;      /* how many of its kind the session has already */
    bool lasting;      /* it is for a session that will outlive its connection */
};

/* The limit on a total, or 0 for none. */
uint64_t bk_limits_of(const struct bk_accounts *accounts, enum bk_resource resource);
/* account is NULL for an owner that has none yet. */
bool bk_limits_admit(const struct bk_accounts *accounts, const struct bk_account *account,
                     enum bk_resource resource, struct bk_claim claim);
/* Whether one session may hold this much in filters of more than ordinary size. */
bool bk_limits_admit_large_filters(const struct bk_accounts *accounts, uint64_t bytes);

/* Whether the total would be over its limit with this much more. */
static inline bool bk_limits_exceeded(const struct bk_accounts *accounts, enum bk_resource resource,
                                      uint64_t more)
{
    return bk_exceeds(accounts->total[resource] + more, bk_limits_of(accounts, resource));
}

/* Queues, connections' buffers and offline sessions are not refused but evicted. Whatever could be
 * evicted is a holder, and is ranked by its weight; 0 takes it out. */
void bk_limits_rank(struct bk_accounts *accounts, enum bk_resource resource,
                    struct heap_node *holder, int64_t weight);
/* The holder that must give way so that the total has room for more, or NULL if none need or can.
 */
struct heap_node *bk_limits_victim(const struct bk_accounts *accounts, enum bk_resource resource,
                                   uint64_t more);
