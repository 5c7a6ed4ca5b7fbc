/* A session's will. It is checked as a publish only when it fires.
 *
 * A restart cuts off every client, and most are back within seconds. So at the start the will of
 * each that was connected is deferred for willGraceSeconds: it moves to a session of BK_KIND_WILL,
 * which holds nothing else and ends when the will is due. */
#pragma once

#include "brokerd/core/route/router.h"
#include "common/mqtt/packet.h"

/* The session has none. */
void bk_will_set(struct bk_router *router, struct bk_session *session,
                 const struct mqtt_publish *will);
/* The same from its parts; takes the reference to its message, and stores nothing. */
void bk_will_attach(struct bk_router *router, struct bk_session *session, struct bk_will will);

/* These accept a session without one. */
void bk_will_store(struct bk_router *router, struct bk_session *session);
void bk_will_cancel(struct bk_router *router, struct bk_session *session);
void bk_will_fire(struct bk_router *router, struct bk_session *session);
/* Why the client of an offline session with a will may no longer log in, or REASON_NONE. */
enum reason bk_will_refusal(const struct bk_base *base, const struct bk_session *session);
/* Drops and counts the will of such a session. */
void bk_will_review(struct bk_router *router, struct bk_session *session);
/* Of an offline session; BK_NEVER without a will. */
int64_t bk_will_due_ms(const struct bk_session *session);

/* Cancels the will that it has, and counts it as lost. */
void bk_will_drop(struct bk_router *router, struct bk_session *session, enum reason why);
/* The same for a waiting will, on all nodes of a cluster. */
void bk_will_refuse(struct bk_router *router, struct bk_session *session, enum reason why);
/* Moves the will that it has to a session of its own. It is due no sooner than it was. In a
 * cluster, sequence tells it from the client's earlier ones. */
void bk_will_defer(struct bk_router *router, struct bk_session *session, uint64_t sequence);
