#include "brokerd/core/quota.h"

#include "brokerd/core/replay.h"

/* So that short queues do not also mean few subscriptions and small packets. */
enum { LEAST_BYTES = 64 << 20 };

uint64_t bk_quota_bytes(const struct bk_core *core)
{
    uint64_t limit = core->settings.max_total_queued_bytes;
    return limit && limit < LEAST_BYTES ? LEAST_BYTES : limit;
}

bool bk_quota_admits(const struct bk_core *core, struct bk_claim claim)
{
    uint64_t limit = bk_quota_bytes(core);
    uint64_t total = core->kept_bytes + core->subscriptions.bytes +
                     core->replays.count * sizeof(struct bk_replay) + claim.bytes;
    if (!bk_exceeds(total, limit))
        return true;
    if (claim.bytes > BK_ORDINARY_BYTES || claim.count >= BK_ORDINARY_COUNT)
        return false;
    /* Ordinary things add up too, but only in sessions that need no connection. */
    return total / 2 <= limit || !claim.lasting_owner ||
           claim.lasting_owner->offline_count < BK_ORDINARY_COUNT;
}
