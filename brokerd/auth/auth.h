/* Decides who may connect: bans, anonymous clients, certificate names, the built-in users and the
 * outside sources. Event-loop thread only; whatever is slow runs on workers of its own.
 *
 * Nothing here closes a connection. Whoever changes users, bans or the source tells the core too
 * (brokerd/core/configure.h). A login that is still waiting is judged by what holds when it ends.
 */
#pragma once

#include <uv.h>

#include "brokerd/core/api/login.h"
#include "proto-ipc/model/access/ban.h"
#include "proto-ipc/model/access/deleted_users.h"
#include "proto-ipc/model/access/user.h"
#include "proto-ipc/model/auth/auth.h"
#include "proto-ipc/model/settings.h"

struct bk_auth;

/* Starts with the built-in source, no users and no bans, so it admits nobody. */
struct bk_auth *bk_auth_open(uv_loop_t *loop);
/* After the core has cancelled its logins. The loop must run on until the workers have ended.
 * Accepts NULL. */
void bk_auth_close(struct bk_auth *auth);
struct bk_authenticator bk_auth_authenticator(struct bk_auth *auth);

/* Borrowed until bk_auth_close(). No user is kept from one call to the next, so the set may change
 * in place without notice. */
void bk_auth_set_users(struct bk_auth *auth, const struct user_set *users);
/* Both take a reference. */
void bk_auth_set_deleted_users(struct bk_auth *auth, const struct deleted_users *deleted);
void bk_auth_set_bans(struct bk_auth *auth, const struct bans *bans);
/* Copies settings, for what they say about anonymous clients. */
void bk_auth_set_settings(struct bk_auth *auth, const struct broker_settings *settings);

/* The built-in user of that name, if the built-in users are among the sources. */
const struct user *bk_auth_user(const struct bk_auth *auth, struct bytes name);
/* Why source may not log this name in, or REASON_NONE. An outside source may not have a built-in
 * user's, and BK_SOURCE_CERTIFICATE not that of one who is disabled or was deleted. */
enum reason bk_auth_name_refusal(const struct bk_auth *auth, enum bk_source source,
                                 struct bytes name);

/* Whether a client that is connected must log in again when the sources change. */
bool bk_auth_displaces(const struct bk_auth *auth, const struct auth_config *from,
                       const struct auth_config *to, enum bk_source source, struct bytes name);
/* Borrowed until they are next set. */
const struct auth_config *bk_auth_sources(const struct bk_auth *auth);
/* Switches to config, untested, and takes a reference to it. Cannot fail. Returns true if it
 * differs from the one in use. */
bool bk_auth_set_source(struct bk_auth *auth, const struct auth_config *config);
