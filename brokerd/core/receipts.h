/* The packet ids of the QoS 2 messages that a session has published and not yet released. A
 * PUBLISH that repeats one is acknowledged again and goes no further. None of these stores. */
#pragma once

#include "brokerd/core/session.h"

bool bk_receipts_have(const struct bk_session *session, uint16_t packet_id);
/* Whether the quota has room for one more. */
bool bk_receipts_fit(const struct bk_core *core, const struct bk_session *session);
/* The id is not among them. */
void bk_receipts_add(struct bk_core *core, struct bk_session *session, uint16_t packet_id);
/* False if it was not among them. */
bool bk_receipts_remove(struct bk_core *core, struct bk_session *session, uint16_t packet_id);

static inline size_t bk_receipts_count(const struct bk_session *session)
{
    return session->extra ? BUF_COUNT(&session->extra->receipts, uint16_t) : 0;
}

static inline uint16_t bk_receipts_at(const struct bk_session *session, size_t index)
{
    return BUF_ITEMS(&session->extra->receipts, uint16_t)[index];
}
