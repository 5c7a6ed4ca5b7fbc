#include "adminsrv/account/throttle.h"

#include <string.h>

static struct adm_throttle_entry entry_of(const struct address *from)
{
    struct adm_throttle_entry entry = { 0 };
    struct address network = address_network(from);
    memcpy(entry.network, network.ip, sizeof entry.network);
    return entry;
}

static struct adm_throttle_entry *find(struct adm_throttle *throttle, const struct address *from)
{
    struct adm_throttle_entry wanted = entry_of(from);
    for (size_t i = 0; i < throttle->count; i++) {
        if (memcmp(throttle->entries[i].network, wanted.network, sizeof wanted.network) == 0)
            return &throttle->entries[i];
    }
    return NULL;
}

static struct adm_throttle_entry *make_room(struct adm_throttle *throttle)
{
    if (throttle->count < ADM_THROTTLE_ADDRESSES)
        return &throttle->entries[throttle->count++];
    struct adm_throttle_entry *oldest = throttle->entries;
    for (size_t i = 1; i < throttle->count; i++) {
        if (throttle->entries[i].failed_ms < oldest->failed_ms)
            oldest = &throttle->entries[i];
    }
    return oldest;
}

unsigned adm_throttle_wait_s(struct adm_throttle *throttle, const struct address *from,
                             int64_t now_ms)
{
    const struct adm_throttle_entry *entry = find(throttle, from);
    if (!entry || entry->failures < ADM_THROTTLE_FREE_FAILURES)
        return 0;
    unsigned doublings = entry->failures - ADM_THROTTLE_FREE_FAILURES;
    int64_t wait_s = doublings < 16 ? 1 << doublings : ADM_THROTTLE_MAX_WAIT_S;
    if (wait_s > ADM_THROTTLE_MAX_WAIT_S)
        wait_s = ADM_THROTTLE_MAX_WAIT_S;
    int64_t left_ms = entry->failed_ms + wait_s * 1000 - now_ms;
    return left_ms > 0 ? (unsigned)((left_ms + 999) / 1000) : 0;
}

void adm_throttle_failed(struct adm_throttle *throttle, const struct address *from,
                         uint64_t account, int64_t now_ms)
{
    struct adm_throttle_entry *entry = find(throttle, from);
    if (!entry) {
        entry = make_room(throttle);
        *entry = entry_of(from);
    }
    if (now_ms - entry->failed_ms > ADM_THROTTLE_FORGET_MS)
        *entry = entry_of(from);
    if (!entry->target)
        entry->target = account;
    entry->several_targets |= account && account != entry->target;
    entry->failures++;
    entry->failed_ms = now_ms;
}

void adm_throttle_succeeded(struct adm_throttle *throttle, const struct address *from,
                            uint64_t account)
{
    struct adm_throttle_entry *entry = find(throttle, from);
    if (entry && !entry->several_targets && (!entry->target || entry->target == account))
        *entry = throttle->entries[--throttle->count];
}
