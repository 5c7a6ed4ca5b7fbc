/* The limits on bytes that have no setting of their own, and follow maxTotalQueuedBytes.
 *
 * One covers what sessions keep besides messages: client ids, subscriptions, wills, topic aliases
 * and receipts. When it is reached only what is out of the ordinary is refused, so that whoever
 * filled it does not lock the others out. */
#pragma once

#include "brokerd/core/session.h"

enum {
    BK_ORDINARY_BYTES = 1024,
    BK_ORDINARY_COUNT = 32, /* of a session's subscriptions, or of an owner's sessions */
};

/* The size of each such limit, or 0 for none. */
uint64_t bk_quota_bytes(const struct bk_core *core);

struct bk_claim {
    size_t bytes;
    size_t count; /* how many of its kind the session has already */
    /* Of a session that will outlive its connection, and NULL for any other. */
    const struct bk_owner *lasting_owner;
};

/* Whether a session may keep this much more. Whoever keeps it adds it to core->kept_bytes. */
bool bk_quota_admits(const struct bk_core *core, struct bk_claim claim);

static inline const struct bk_owner *bk_lasting_owner(const struct bk_session *session)
{
    return session->expiry_s ? session->owner : NULL;
}

/* Messages in flight are never evicted, and each session may have one whatever the total. False
 * for a large message once they have run a whole quota past maxTotalQueuedBytes. */
static inline bool bk_quota_routes(const struct bk_core *core, const struct bk_content *content)
{
    uint64_t limit = core->settings.max_total_queued_bytes;
    return !bk_exceeds(core->stats.queued_bytes, limit) ||
           core->stats.queued_bytes - limit <= bk_quota_bytes(core) ||
           bk_content_size(content) <= BK_ORDINARY_BYTES;
}
