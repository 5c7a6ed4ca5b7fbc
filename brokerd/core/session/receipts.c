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
static size_t place_of(const struct buf *ids, uint16_t packet_id)
{
    size_t low = 0;
    for (size_t high = BUF_COUNT(ids, uint16_t); low < high;) {
        size_t middle = (low + high) / 2;
        if (BUF_ITEMS(ids, uint16_t)[middle] < packet_id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool holds(const struct buf *ids, uint16_t packet_id)
{
    size_t place = place_of(ids, packet_id);
    return place < BUF_COUNT(ids, uint16_t) && BUF_ITEMS(ids, uint16_t)[place] == packet_id;
}

static void insert(struct bk_base *base, struct buf *ids, uint16_t packet_id)
{
    size_t after = BUF_COUNT(ids, uint16_t) - place_of(ids, packet_id);
    uint16_t *slot = BUF_PUSH(ids, uint16_t) - after;
    base->effort += after / MOVES_PER_EFFORT;
    memmove(slot + 1, slot, after * sizeof *slot);
    *slot = packet_id;
}

static void take_out(struct bk_base *base, struct buf *ids, uint16_t packet_id)
{
    size_t place = place_of(ids, packet_id);
    uint16_t *slot = BUF_ITEMS(ids, uint16_t) + place;
    ids->len -= sizeof *slot;
    size_t after = BUF_COUNT(ids, uint16_t) - place;
    base->effort += after / MOVES_PER_EFFORT;
    memmove(slot, slot + 1, after * sizeof *slot);
}

/* What is stored may not be ahead of the log: a receipt without its message would swallow that when
 * it comes again. So the holder works on a copy. */
static struct buf *receipts_ahead(struct bk_session *session)
{
    struct bk_replica *replica = bk_session_replica(session);
    if (!replica->has_receipts_ahead) {
        replica->receipts_ahead.len = 0;
        buf_append(&replica->receipts_ahead, buf_bytes(&session->extra->receipts));
        replica->has_receipts_ahead = true;
    }
    return &replica->receipts_ahead;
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
    const struct bk_session_extra *extra = session->extra;
    if (extra && extra->replica && extra->replica->has_receipts_ahead)
        return holds(&extra->replica->receipts_ahead, packet_id);
    return extra && holds(&extra->receipts, packet_id);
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
    struct buf *receipts = &bk_session_extra(session)->receipts;
    size_t cap = receipts->cap;
    insert(sessions->base, receipts, packet_id);
    bk_account_charge(sessions->accounts, bk_session_account(session), BK_SESSION_BYTES,
                      receipts->cap - cap);
}

void bk_receipts_set(struct bk_sessions *sessions, struct bk_session *session, uint16_t packet_id,
                     bool present)
{
    if (holds(&bk_session_extra(session)->receipts, packet_id) == present)
        return;
    if (present)
        bk_receipts_restore(sessions, session, packet_id);
    else
        take_out(sessions->base, &session->extra->receipts, packet_id);
    store(sessions->base, session, packet_id, present);
}

static void change(struct bk_sessions *sessions, struct bk_session *session, uint16_t packet_id,
                   bool present)
{
    struct bk_replication *replication = sessions->base->replication;
    if (!replication) {
        bk_receipts_set(sessions, session, packet_id, present);
        return;
    }
    (present ? insert : take_out)(sessions->base, receipts_ahead(session), packet_id);
    replication->calls->receipt(replication, session, packet_id, present);
}

void bk_receipts_add(struct bk_sessions *sessions, struct bk_session *session, uint16_t packet_id)
{
    change(sessions, session, packet_id, true);
}

bool bk_receipts_remove(struct bk_sessions *sessions, struct bk_session *session,
                        uint16_t packet_id)
{
    bool known = bk_receipts_have(session, packet_id);
    if (known)
        change(sessions, session, packet_id, false);
    return known;
}

void bk_receipts_store_all(struct bk_sessions *sessions, const struct bk_session *session,
                           bool present)
{
    for (size_t i = 0; i < count_of(session); i++)
        store(sessions->base, session, id_at(session, i), present);
}

void bk_receipts_clear(struct bk_sessions *sessions, struct bk_session *session)
{
    const struct buf *ids = sessions->base->replication ? receipts_ahead(session)
                                                        : &bk_session_extra(session)->receipts;
    while (ids->len)
        change(sessions, session, BUF_ITEMS(ids, uint16_t)[BUF_COUNT(ids, uint16_t) - 1], false);
}
