/* Sends what waits for a session, in this order: what must be sent again; then its queue and the
 * retained messages that its subscriptions are owed, each by its time; then its groups' backlogs.
 */
#pragma once

#include "brokerd/core/route/router.h"

enum { BK_PUMP_STEPS = 2048 };

/* Goes on for as long as there is room and budget. If *budget ends at 0, there may be more to do.
 */
void bk_pump(struct bk_router *router, struct bk_session *session, size_t *budget);
