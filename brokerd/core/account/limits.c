#include "brokerd/core/account/limits.h"

#include "common/mqtt/mqtt.h"

enum {
    /* So that short queues do not also mean few subscriptions and small packets. */
    LEAST_QUOTA = 64 << 20,
    /* Connections that have not logged in cannot push out those that have. */
    MAX_LOGIN_BYTES = 64 << 20,
    LARGEST_PACKETS = 4,
    LARGE_FILTERS_PER_QUOTA = 32,
};

/* The size of the limits that have no setting of their own. */
static uint64_t quota(const struct broker_settings *settings)
{
    uint64_t limit = settings->max_total_queued_bytes;
    return limit && limit < LEAST_QUOTA ? LEAST_QUOTA : limit;
}

/* Whatever the settings, a packet that they allow must fit. */
static uint64_t buffer_limit(const struct broker_settings *settings)
{
    uint64_t packet = settings->max_packet_size ? settings->max_packet_size : MQTT_MAX_REMAINING;
    uint64_t limit = quota(settings);
    return limit && limit < LARGEST_PACKETS * packet ? LARGEST_PACKETS * packet : limit;
}

uint64_t bk_limits_of(const struct bk_accounts *accounts, enum bk_resource resource)
{
    const struct broker_settings *settings = &accounts->base->settings;
    switch (resource) {
    case BK_QUEUED_BYTES:
    case BK_DELAYED_BYTES:
        return settings->max_total_queued_bytes;
    case BK_SESSION_BYTES:
        return quota(settings);
    case BK_RETAINED_BYTES:
        return settings->max_retained_bytes;
    case BK_DELAYED_MESSAGES:
        return settings->max_delayed_messages;
    case BK_BUFFER_BYTES:
        return buffer_limit(settings);
    case BK_LOGIN_BYTES:
        return MAX_LOGIN_BYTES;
    case BK_CONNECTIONS:
        return settings->max_connections;
    default:
        return settings->max_offline_sessions;
    }
}

/* Ordinary claims pass up to twice the limit. Beyond that they pass only where something else
 * bounds them: the session needs a connection, or its owner has few offline sessions. */
static bool admits_ordinary(const struct bk_account *account, struct bk_claim claim, uint64_t total,
                            uint64_t limit)
{
    if (claim.amount > BK_ORDINARY_BYTES || claim.count >= BK_ORDINARY_COUNT)
        return false;
    return total / 2 <= limit || !claim.lasting || !account ||
           account->used[BK_OFFLINE_SESSIONS] < BK_ORDINARY_COUNT;
}

bool bk_limits_admit(const struct bk_accounts *accounts, const struct bk_account *account,
                     enum bk_resource resource, struct bk_claim claim)
{
    uint64_t limit = bk_limits_of(accounts, resource);
    uint64_t total = accounts->total[resource] - claim.replaces + claim.amount;
    if (!bk_exceeds(total, limit))
        return true;
    if (resource == BK_SESSION_BYTES)
        return admits_ordinary(account, claim, total, limit);
    /* Queues make room by evicting, but what is in flight cannot be evicted, and each session may
     * have one such message whatever the total. So large ones stop a quota past the limit. */
    if (resource == BK_QUEUED_BYTES)
        return claim.amount <= BK_ORDINARY_BYTES ||
               accounts->total[resource] <= limit + quota(&accounts->base->settings);
    return claim.amount <= claim.replaces;
}

bool bk_limits_admit_large_filters(const struct bk_accounts *accounts, uint64_t bytes)
{
    return !bk_exceeds(bytes, quota(&accounts->base->settings) / LARGE_FILTERS_PER_QUOTA);
}

void bk_limits_rank(struct bk_accounts *accounts, enum bk_resource resource,
                    struct heap_node *holder, int64_t weight)
{
    if (weight)
        heap_set(&accounts->holders[resource], holder, -weight);
    else
        heap_remove(&accounts->holders[resource], holder);
}

struct heap_node *bk_limits_victim(const struct bk_accounts *accounts, enum bk_resource resource,
                                   uint64_t more)
{
    return bk_limits_exceeded(accounts, resource, more) ? heap_first(&accounts->holders[resource])
                                                        : NULL;
}
