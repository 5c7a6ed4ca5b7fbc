/* Whether an account may hold more, and who gives way when a total is over its limit.
 * docs/sizing.md states these rules for users. */
#pragma once

#include "brokerd/core/account/account.h"

/* What an ordinary device needs is refused last. */
enum {
    BK_ORDINARY_BYTES = 1024,
    BK_ORDINARY_COUNT = 32, /* of a session's subscriptions */
};

struct bk_claim {
    uint64_t amount;
    uint64_t replaces; /* what is given back in exchange */
    size_t count;      /* how many of its kind the session has already */
};

/* The limit on a total, or 0 for none. */
uint64_t bk_limits_of(const struct bk_accounts *accounts, enum bk_resource resource);
/* account is NULL for an owner that has none yet. */
bool bk_limits_admit(const struct bk_accounts *accounts, const struct bk_account *account,
                     enum bk_resource resource, struct bk_claim claim);
/* Whether the memory for connections has room for one more of this owner's. */
bool bk_limits_admit_connection(const struct bk_accounts *accounts,
                                const struct bk_account *account);
/* Whether one session may hold this much in filters of more than ordinary size. */
bool bk_limits_admit_large_filters(const struct bk_accounts *accounts, uint64_t bytes);
/* Whether a message may take this much memory that cannot be paged out. */
bool bk_limits_admit_message(const struct bk_accounts *accounts, size_t resident_size);

/* Whether a queue that has this much in flight may be sent more. An owner gets no more than it
 * leaves free, and a queue half of that. Whatever others hold, each gets enough to work with. */
static inline bool bk_limits_admit_flight(const struct bk_accounts *accounts,
                                          const struct bk_account *account, uint64_t bytes)
{
    uint64_t limit = accounts->base->budget.flight;
    uint64_t own = account->used[BK_FLIGHT_BYTES];
    return bytes < bk_least(limit / 4, 32 << 20) &&
           (own + accounts->total[BK_FLIGHT_BYTES] < limit ||
            (own < bk_least(limit / 32, 256 << 10) && bk_limits_admit_message(accounts, SIZE_MAX)));
}

/* Whether any of an owner's queues may be sent more. Each may have one message in flight whatever
 * the totals, and that must not use up the memory that the messages of others need. */
static inline bool bk_limits_admit_names(const struct bk_accounts *accounts,
                                         const struct bk_account *account)
{
    uint64_t own = account->used[BK_FLIGHT_NAMES];
    return !own || !bk_exceeds(own, bk_limits_of(accounts, BK_FLIGHT_NAMES));
}

/* The owner who must give way because a total is over its limit, or NULL. */
struct bk_account *bk_limits_payer(struct bk_accounts *accounts, enum bk_resource resource);
