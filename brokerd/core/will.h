/* A session's will. It is checked as a publish only when it fires. */
#pragma once

#include "brokerd/core/session.h"
#include "brokerd/mqtt/packet.h"

/* The session has none. While the store is failing it is held in memory alone. */
void bk_will_set(struct bk_core *core, struct bk_session *session, const struct mqtt_publish *will);
/* These accept a session without one. */
void bk_will_cancel(struct bk_core *core, struct bk_session *session);
void bk_will_fire(struct bk_core *core, struct bk_session *session);
/* Of an offline session; BK_NEVER without a will. */
int64_t bk_will_due_ms(const struct bk_session *session);

static inline struct bk_will *bk_will_of(const struct bk_session *session)
{
    return session->extra && session->extra->will.message ? &session->extra->will : NULL;
}
