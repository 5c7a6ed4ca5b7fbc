/* Tests a source before it is put to use. Event-loop thread only. */
#pragma once

#include "brokerd/auth/auth.h"

/* failure says why the source does not work, or is NULL; trial is then the outcome of the trial
 * login, if one was asked for. doubt, or NULL, says why the source's answer proves nothing. All are
 * borrowed. */
typedef void bk_auth_tested_fn(void *waiter, const char *failure, const char *doubt,
                               const struct bk_login_result *trial);

/* Tries config on a connection of its own; then logs in as trial_login, unless that is NULL.
 * Changes nothing. The login is borrowed until done is called, which happens exactly once: possibly
 * before this returns, and at the latest after twice the sources' time-outs or in bk_auth_close().
 */
void bk_auth_test(struct bk_auth *auth, const struct auth_config *config,
                  const struct bk_login *trial_login, bk_auth_tested_fn *done, void *waiter);
/* For bk_auth_close(): fails the tests that are still running. */
void bk_trials_end(struct bk_auth *auth);
