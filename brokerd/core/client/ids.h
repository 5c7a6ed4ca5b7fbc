/* Who may use which client id, by the patterns of users and groups (common/access/client_ids.h). */
#pragma once

#include "brokerd/core/session/session.h"

/* Why who may not connect with its client id, or REASON_NONE. An id that the broker has assigned is
 * nobody else's. */
enum reason bk_ids_refusal(const struct bk_base *base, enum bk_source source,
                           const struct acl_subject *who, bool assigned);

/* Whether holder, another's session, keeps its id against who, which may use it. The better claim
 * wins, so a session that came first keeps nobody out of the ids that are meant for it. by_default
 * is the answer where the patterns favour neither. */
bool bk_ids_keeps(const struct bk_base *base, const struct bk_session *holder,
                  enum bk_source source, const struct acl_subject *who, bool by_default);
