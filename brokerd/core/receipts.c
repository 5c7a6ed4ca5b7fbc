#include "brokerd/core/receipts.h"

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

void bk_receipts_add(struct bk_session *session, uint16_t packet_id)
{
    size_t place = place_of(session, packet_id);
    size_t after = bk_receipts_count(session) - place;
    uint16_t *slot = BUF_PUSH(&bk_session_extra(session)->receipts, uint16_t) - after;
    memmove(slot + 1, slot, after * sizeof *slot);
    *slot = packet_id;
}

bool bk_receipts_remove(struct bk_session *session, uint16_t packet_id)
{
    if (!bk_receipts_have(session, packet_id))
        return false;
    size_t place = place_of(session, packet_id);
    uint16_t *slot = BUF_ITEMS(&session->extra->receipts, uint16_t) + place;
    session->extra->receipts.len -= sizeof *slot;
    memmove(slot, slot + 1, (bk_receipts_count(session) - place) * sizeof *slot);
    return true;
}
