#include "brokerd/core/session/receipts.h"

#include "brokerd/core/account/limits.h"
#include "brokerd/core/base/storage.h"

enum { MOVES_PER_EFFORT = 256 };

static size_t count_of(const struct bk_session *session)
{
    return session->extra ? BUF_COUNT(&session->extra->receipts, uint16_t) : 0;
}

static uint16_t id_at(const struct bk_session *session, size_t index)
{
    return BUF_ITEMS(&session->extra->receipts, uint16_t)[index];
}

/* Where the id is, or would go. */
static size_t place_of(const struct bk_session *session, uint16_t packet_id)
{
    size_t low = 0;
    for (size_t high = count_of(session); low < high;) {
        size_t middle = (low + high) / 2;
        if (id_at(session, middle) < packet_id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void store(struct bk_base *base, const struct bk_session *session, uint16_t packet_id,
                  bool present)
{
    if (!base->journal || !bk_session_durable(session))
        return;
    struct bk_record record = { .kind = BK_RECORD_RECEIPT,
                                .id = (uint64_t)session->queue.id << 16 | packet_id };
    if (present)
        bk_journal_create(base->journal, &record);
    else
        bk_journal_delete(base->journal, record.kind, record.id);
}

bool bk_receipts_have(const struct bk_session *session, uint16_t packet_id)
{
    size_t place = place_of(session, packet_id);
    return place < count_of(session) && id_at(session, place) == packet_id;
}

enum reason bk_receipts_refusal(const struct bk_sessions *sessions,
                                const struct bk_session *session)
{
    if (bk_session_durable(session) && bk_storage_refuses(sessions->base, BK_REQUEST_RECEIPT))
        return REASON_STORE_FAILING;
    struct bk_claim claim = { .amount = sizeof(uint16_t), .count = count_of(session) };
    bool fits =
        session->kind != BK_KIND_CLIENT || claim.count < BK_ORDINARY_BYTES / sizeof(uint16_t) ||
        bk_limits_admit(sessions->accounts, bk_session_account(session), BK_SESSION_BYTES, claim);
    return fits ? REASON_NONE : REASON_SESSIONS_FULL;
}

void bk_receipts_restore(struct bk_sessions *sessions, struct bk_session *session,
                         uint16_t packet_id)
{
    size_t after = count_of(session) - place_of(session, packet_id);
    struct buf *receipts = &bk_session_extra(session)->receipts;
    size_t cap = receipts->cap;
    uint16_t *slot = BUF_PUSH(receipts, uint16_t) - after;
    bk_account_charge(sessions->accounts, bk_session_account(session), BK_SESSION_BYTES,
                      receipts->cap - cap);
    sessions->base->effort += after / MOVES_PER_EFFORT;
    memmove(slot + 1, slot, after * sizeof *slot);
    *slot = packet_id;
}

void bk_receipts_add(struct bk_sessions *sessions, struct bk_session *session, uint16_t packet_id)
{
    bk_receipts_restore(sessions, session, packet_id);
    store(sessions->base, session, packet_id, true);
}

bool bk_receipts_remove(struct bk_sessions *sessions, struct bk_session *session,
                        uint16_t packet_id)
{
    if (!bk_receipts_have(session, packet_id))
        return false;
    size_t place = place_of(session, packet_id);
    uint16_t *slot = BUF_ITEMS(&session->extra->receipts, uint16_t) + place;
    session->extra->receipts.len -= sizeof *slot;
    size_t after = count_of(session) - place;
    sessions->base->effort += after / MOVES_PER_EFFORT;
    memmove(slot, slot + 1, after * sizeof *slot);
    store(sessions->base, session, packet_id, false);
    return true;
}

void bk_receipts_store_all(struct bk_sessions *sessions, const struct bk_session *session,
                           bool present)
{
    for (size_t i = 0; i < count_of(session); i++)
        store(sessions->base, session, id_at(session, i), present);
}

void bk_receipts_clear(struct bk_sessions *sessions, struct bk_session *session)
{
    bk_receipts_store_all(sessions, session, false);
    if (session->extra)
        session->extra->receipts.len = 0;
}
