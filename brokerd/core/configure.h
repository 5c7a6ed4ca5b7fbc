/* How a change of settings, rules, users or bans reaches connected clients and stored sessions.
 * Event-loop thread only; none of these can fail. */
#pragma once

#include "brokerd/core/api/login.h"
#include "proto-ipc/model/settings.h"

struct bk_core;
struct bk_rules;

/* Copies settings. Anonymous clients are disconnected when they are no longer allowed. */
void bk_core_configure(struct bk_core *core, const struct broker_settings *settings);
/* Takes rules, which may be NULL, and frees those that it had. */
void bk_core_set_rules(struct bk_core *core, struct bk_rules *rules);
/* Borrowed until they are next set. */
struct bk_rules *bk_core_rules(const struct bk_core *core);

/* Closes a built-in user's connections for the given reason; its sessions follow rights. */
void bk_core_user_changed(struct bk_core *core, uint64_t user_id, struct rights *rights,
                          enum reason why);
/* Closes the connections that a certificate made under this name while no user had it. */
void bk_core_user_created(struct bk_core *core, struct bytes name, bool enabled);
/* Closes its connections, and erases its sessions, wills and delayed messages. */
void bk_core_user_deleted(struct bk_core *core, uint64_t user_id);
/* Does as for a disabled or deleted user to what came in by a certificate of this name alone, if
 * the name is now refused. */
void bk_core_review_certificate(struct bk_core *core, struct bytes name);
/* A built-in user has this name now: erases all that source has under it, and publishes no will. */
void bk_core_name_taken(struct bk_core *core, enum bk_source source, struct bytes name);

/* Picks among clients; the login's password and certificate_name are empty. */
typedef bool bk_client_test_fn(void *context, enum bk_source source, const struct bk_login *client);
size_t bk_core_count_if(struct bk_core *core, bk_client_test_fn *test, void *context);
/* Disconnects the clients that test picks. */
void bk_core_dismiss_if(struct bk_core *core, bk_client_test_fn *test, void *context,
                        enum reason why);
/* The same, and drops the waiting wills that it picks. */
void bk_core_disconnect_if(struct bk_core *core, bk_client_test_fn *test, void *context,
                           enum reason why);
