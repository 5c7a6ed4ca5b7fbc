/* The subscriptions and unsubscriptions of a session that are on their way through the log. Its
 * client may send the next before they are back, and is answered as if they were. */
#pragma once

#include "brokerd/core/session/session.h"

void bk_coming_add(struct bk_session *session, struct bytes filter, bool subscribes);

/* The oldest for this filter has been applied. Accepts one that was never added. */
void bk_coming_remove(struct bk_session *session, struct bytes filter);
void bk_coming_clear(struct bk_session *session);

/* Whether it will have this subscription. now says whether it has it at present. */
bool bk_coming_has(struct bk_session *session, struct bytes filter, bool now);
