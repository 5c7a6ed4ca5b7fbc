/* A session's own record, and whether what hangs on it is stored too. Each call does nothing
 * without persistence. */
#pragma once

#include "brokerd/core/session/session.h"

void bk_persist_session(struct bk_sessions *sessions, struct bk_session *session);
/* Deletes its record if neither the session nor its will is to be stored. */
void bk_persist_release(struct bk_sessions *sessions, struct bk_session *session);
/* Stores, or deletes, the session with its subscriptions, queue and receipts. One that is made
 * durable is owed no retained messages yet. */
void bk_persist_set_durable(struct bk_sessions *sessions, struct bk_session *session, bool durable);
