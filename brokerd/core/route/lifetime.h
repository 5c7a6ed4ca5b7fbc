/* How sessions go offline, expire and end. Shared groups end by themselves; see group.h. */
#pragma once

#include "brokerd/core/route/router.h"

/* Its client has gone. May free it. */
void bk_lifetime_leave(struct bk_router *router, struct bk_session *session);
/* Frees an offline session: its will fires, and what it had queued is lost for the given reason. */
void bk_lifetime_end(struct bk_router *router, struct bk_session *session, enum reason why);
/* Disconnects it if need be, and frees it without firing its will. */
void bk_lifetime_erase(struct bk_router *router, struct bk_session *session, enum reason why);
/* As bk_persist_set_durable(), and tells its groups. */
void bk_lifetime_set_durable(struct bk_router *router, struct bk_session *session, bool durable);

/* Sets an offline session's timer for its will and its expiry. */
void bk_lifetime_schedule(struct bk_router *router, struct bk_session *session);
/* Does whichever of those is due, and sets the timer again. May free it. */
void bk_lifetime_timeout(struct bk_router *router, struct bk_session *session);
/* Ends one that has expired, or is evicted. */
void bk_lifetime_end_absent(struct bk_router *router, struct bk_session *session, enum reason why);
/* Ends sessions until maxOfflineSessions holds. */
void bk_lifetime_enforce_limit(struct bk_router *router);

/* Forgets all sessions and messages, without a record or an event. No client is connected. */
void bk_lifetime_forget_all(struct bk_router *router);
