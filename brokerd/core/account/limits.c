#include "brokerd/core/account/limits.h"

enum { LARGE_FILTERS_PER_LIMIT = 32 };

uint64_t bk_limits_of(const struct bk_accounts *accounts, enum bk_resource resource)
{
    const struct broker_settings *settings = &accounts->base->settings;
    const struct bk_budget *budget = &accounts->base->budget;
    const uint64_t limits[BK_RESOURCE_COUNT] = {
        [BK_QUEUED_BYTES] = budget->queued,
        [BK_QOS0_BYTES] = budget->qos0,
        [BK_BUFFER_BYTES] = budget->buffers,
        [BK_LOGIN_BYTES] = budget->login,
        [BK_OFFLINE_SESSIONS] = settings->max_offline_sessions,
        [BK_SESSION_BYTES] = budget->sessions,
        [BK_RETAINED_BYTES] = settings->max_retained_bytes,
        [BK_DELAYED_BYTES] = budget->queued,
        [BK_RETAINED_MEMORY] = budget->retained,
        [BK_DELAYED_MEMORY] = budget->delayed,
        [BK_DELAYED_MESSAGES] = settings->max_delayed_messages,
        [BK_CONNECTIONS] = settings->max_connections,
        [BK_FLIGHT_BYTES] = budget->flight,
        [BK_FLIGHT_NAMES] = budget->spills ? budget->messages / 12 : 0,
    };
    return limits[resource];
}

/* Whether an owner that holds own leaves that much divided by ratio free. */
static bool leaves_room(uint64_t own, uint64_t total, uint64_t limit, uint64_t ratio)
{
    return total + own / ratio <= limit;
}

/* A session's own small things, and a small retained value in place of another. */
static bool is_ordinary(enum bk_resource resource, struct bk_claim claim)
{
    return claim.amount <= BK_ORDINARY_BYTES &&
           (resource == BK_SESSION_BYTES ? claim.count < BK_ORDINARY_COUNT : claim.replaces > 0);
}

/* Nothing here can be taken back, so room is kept instead. One owner can have seven eighths of a
 * total, the next seven eighths of the rest, and so on. Ordinary claims go on from there, by the
 * same rule, towards a quarter more than the limit. */
bool bk_limits_admit(const struct bk_accounts *accounts, const struct bk_account *account,
                     enum bk_resource resource, struct bk_claim claim)
{
    uint64_t limit = bk_limits_of(accounts, resource);
    if (!limit || claim.amount <= claim.replaces)
        return true;
    uint64_t growth = claim.amount - claim.replaces;
    uint64_t total = accounts->total[resource] + growth;
    if (resource == BK_CONNECTIONS)
        return total <= limit;
    /* What an owner shares with itself, such as a filter, is charged more often than it is held. */
    uint64_t own = bk_least((account ? account->used[resource] : 0) + growth, total);
    return leaves_room(own, total, limit, 7) ||
           (is_ordinary(resource, claim) && leaves_room(own, total, limit + limit / 4, 3));
}

/* The core does not know what each connection takes, so it assumes the mean. */
bool bk_limits_admit_connection(const struct bk_accounts *accounts,
                                const struct bk_account *account)
{
    const struct bk_base *base = accounts->base;
    uint64_t own = account->used[BK_CONNECTIONS];
    if (!own || !base->io.connection_bytes)
        return true;
    uint64_t total = base->io.connection_bytes(base->io.context);
    return leaves_room(total / accounts->total[BK_CONNECTIONS] * own, total,
                       base->budget.connections, 7);
}

bool bk_limits_admit_large_filters(const struct bk_accounts *accounts, uint64_t bytes)
{
    return bytes <= bk_least(accounts->base->budget.sessions, 1 << 30) / LARGE_FILTERS_PER_LIMIT;
}

/* Each session may have one message in flight whatever the totals, and a topic can take 64 KiB. */
bool bk_limits_admit_message(const struct bk_accounts *accounts, size_t resident_size)
{
    const struct bk_base *base = accounts->base;
    uint64_t pageable = base->budget.spills ? base->bodies.bytes : 0;
    return resident_size <= BK_ORDINARY_BYTES ||
           base->stats.held_bytes - pageable <= base->budget.messages;
}

struct bk_account *bk_limits_payer(struct bk_accounts *accounts, enum bk_resource resource)
{
    struct bk_account *largest = NULL;
    if (bk_exceeds(accounts->total[resource], bk_limits_of(accounts, resource)))
        bk_accounts_largest(accounts, resource, &largest, 1);
    return largest;
}
