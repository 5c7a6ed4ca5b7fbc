#include "brokerd/core/receipts.h"

#include "brokerd/core/quota.h"

enum { MOVES_PER_EFFORT = 256 };

/* Where the id is, or would go. */
static size_t place_of(const struct bk_session *session, uint16_t packet_id)
{
    size_t low = 0;
    for (size_t high = bk_receipts_count(session); low < high;) {
        size_t middle = (low + high) / 2;
        if (bk_receipts_at(session, middle) < packet_id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool bk_receipts_have(const struct bk_session *session, uint16_t packet_id)
{
    size_t place = place_of(session, packet_id);
    return place < bk_receipts_count(session) && bk_receipts_at(session, place) == packet_id;
}

bool bk_receipts_fit(const struct bk_core *core, const struct bk_session *session)
{
    size_t count = bk_receipts_count(session);
    return count < BK_ORDINARY_BYTES / sizeof(uint16_t) ||
           bk_quota_admits(core, (struct bk_claim){ .bytes = sizeof(uint16_t), .count = count });
}

void bk_receipts_add(struct bk_core *core, struct bk_session *session, uint16_t packet_id)
{
    size_t place = place_of(session, packet_id);
    size_t after = bk_receipts_count(session) - place;
    struct buf *receipts = &bk_session_extra(session)->receipts;
    core->kept_bytes -= receipts->cap;
    uint16_t *slot = BUF_PUSH(receipts, uint16_t) - after;
    core->kept_bytes += receipts->cap;
    core->effort += after / MOVES_PER_EFFORT;
    memmove(slot + 1, slot, after * sizeof *slot);
    *slot = packet_id;
}

bool bk_receipts_remove(struct bk_core *core, struct bk_session *session, uint16_t packet_id)
{
    if (!bk_receipts_have(session, packet_id))
        return false;
    size_t place = place_of(session, packet_id);
    uint16_t *slot = BUF_ITEMS(&session->extra->receipts, uint16_t) + place;
    session->extra->receipts.len -= sizeof *slot;
    size_t after = bk_receipts_count(session) - place;
    core->effort += after / MOVES_PER_EFFORT;
    memmove(slot, slot + 1, after * sizeof *slot);
    return true;
}
