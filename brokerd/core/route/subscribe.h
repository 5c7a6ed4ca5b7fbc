/* Subscribing and unsubscribing: rules, rights, limits, shared groups and retained messages. */
#pragma once

#include "brokerd/core/route/router.h"
#include "brokerd/core/session/subscription.h"

/* Validates and rewrites text, as UNSUBSCRIBE does too; reach is left unset. The result borrows
 * from text, or from scratch, which is overwritten. */
struct bk_subscribe_check bk_subscribe_resolve(struct bk_rules *rules,
                                               const struct acl_subject *who, struct bytes text,
                                               struct buf *scratch);
/* The same, with all else that SUBSCRIBE asks of one filter. Changes nothing. */
struct bk_subscribe_check bk_subscribe_check(const struct bk_base *base, struct bk_rules *rules,
                                             const struct acl_subject *who, struct bytes text,
                                             uint8_t qos, struct buf *scratch);

/* text is valid, and a client's may start with "$share/group/". */
struct bk_subscription *bk_subscribe_find(struct bk_router *router,
                                          const struct bk_session *session, struct bytes text);
/* Adds or replaces one, stores it, and owes it the retained messages that its options ask for.
 * Returns the reason if a limit or the store is in the way. */
enum reason bk_subscribe(struct bk_router *router, struct bk_session *session, struct bytes text,
                         uint8_t options, uint32_t identifier);
/* Only links a new one in. id is 0, except when restoring. */
struct bk_subscription *bk_subscribe_link(struct bk_router *router, struct bk_session *session,
                                          struct bytes text, uint64_t id);
void bk_subscribe_remove(struct bk_router *router, struct bk_subscription *sub);

/* Applies the auto-subscribe rules to a session that has just connected. implied holds options that
 * all its subscriptions have. */
void bk_subscribe_automatically(struct bk_router *router, struct bk_session *session,
                                uint8_t implied);
/* Reports that a filter was refused. */
void bk_subscribe_deny(struct bk_router *router, const struct bk_session *session, enum reason why,
                       struct bytes text);
