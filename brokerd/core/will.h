/* A session's will. It is checked as a publish only when it fires.
 *
 * A restart cuts off every client, and most are back within seconds. So at the start the will of
 * each that was connected is deferred for willGraceSeconds: it moves to a session of the kind
 * BK_SESSION_WILL, which holds nothing else and ends when the will is due. */
#pragma once

#include "brokerd/core/session.h"
#include "common/mqtt/packet.h"

/* The session has none. While the store is failing it is held in memory alone. */
void bk_will_set(struct bk_core *core, struct bk_session *session, const struct mqtt_publish *will);
/* These accept a session without one. */
void bk_will_cancel(struct bk_core *core, struct bk_session *session);
void bk_will_fire(struct bk_core *core, struct bk_session *session);
/* Cancels the will that it has, and counts it as lost. */
void bk_will_drop(struct bk_core *core, struct bk_session *session, enum reason why);
/* Drops and counts the will of an offline session whose client may no longer log in. */
void bk_will_review(struct bk_core *core, struct bk_session *session);
/* Of an offline session; BK_NEVER without a will. */
int64_t bk_will_due_ms(const struct bk_session *session);

/* Moves the will to a session of its own, which it returns. It is due no sooner than it was. */
struct bk_session *bk_will_defer(struct bk_core *core, struct bk_session *session);

static inline struct bk_will *bk_will_of(const struct bk_session *session)
{
    return session->extra && session->extra->will.message ? &session->extra->will : NULL;
}
