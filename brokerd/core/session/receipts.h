/* The packet ids of the QoS 2 messages that a session has published and not yet released, sorted.
 * A PUBLISH that repeats one is acknowledged again and goes no further. A durable session's are
 * stored. */
#pragma once

#include "brokerd/core/session/session.h"

bool bk_receipts_have(const struct bk_session *session, uint16_t packet_id);
/* Why one more could not be kept, or REASON_NONE. */
enum reason bk_receipts_refusal(const struct bk_sessions *sessions,
                                const struct bk_session *session);
/* The id is not among them. Restoring one stores nothing. */
void bk_receipts_add(struct bk_sessions *sessions, struct bk_session *session, uint16_t packet_id);
void bk_receipts_restore(struct bk_sessions *sessions, struct bk_session *session,
                         uint16_t packet_id);
/* False if it was not among them. */
bool bk_receipts_remove(struct bk_sessions *sessions, struct bk_session *session,
                        uint16_t packet_id);
void bk_receipts_clear(struct bk_sessions *sessions, struct bk_session *session);
/* Adds or removes it at once, where in a cluster the others wait for the log. */
void bk_receipts_set(struct bk_sessions *sessions, struct bk_session *session, uint16_t packet_id,
                     bool present);

/* Creates or deletes the records of all. */
void bk_receipts_store_all(struct bk_sessions *sessions, const struct bk_session *session,
                           bool present);
