/* Who may use which client id, by the patterns of users and groups (common/access/client_ids.h). */
#pragma once

#include "brokerd/core/session/session.h"

/* Why who may not connect with its client id, or REASON_NONE. An id that the broker has assigned is
 * nobody else's. */
enum reason bk_ids_refusal(const struct bk_base *base, enum bk_source source,
                           const struct acl_subject *who, bool assigned);

/* Whether holder, another owner's session, must give its id up to who, which may use it. So a
 * session from before a pattern was made keeps nobody out of the ids that are meant for it. */
bool bk_ids_yields(const struct bk_base *base, const struct bk_session *holder,
                   enum bk_source source, const struct acl_subject *who);
