/* The administrators' passwords, and the logins that hold a cookie. Any thread. */
#pragma once

#include "adminsrv/account/caller.h"
#include "adminsrv/account/logins.h"
#include "common/base/bytes.h"
#include "common/base/fault.h"

struct config;
struct adm_db;
struct adm_state;
struct adm_account;

/* Borrows all three, and takes up the logins that admin.db holds. */
struct adm_account *adm_account_new(const struct config *config, struct adm_state *state,
                                    struct adm_db *db);
void adm_account_free(struct adm_account *account);

/* One try at the password. */
struct adm_attempt {
    struct adm_caller *caller;
    struct bytes password;  /* without NUL, which HMAC would take for padding */
    const char *setup_code; /* or NULL */
    unsigned retry_after_s; /* set with FAULT_RATE_LIMITED */
};

/* These two block on hashing. A wrong name or password is FAULT_UNAUTHORIZED. Unless the caller is
 * local, a login with the default password also takes the setup code. The caller gets the name if
 * that is an administrator's, and on success the role too. */
bool adm_account_log_in(struct adm_account *account, struct adm_attempt *attempt,
                        const char *username, char cookie[PASSWORD_SECRET_SIZE],
                        struct fault *fault);
/* The caller's own, and ends its other logins. For a token or the ctl socket, that of the
 * administrator of config.json. */
bool adm_account_change_password(struct adm_account *account, struct adm_attempt *attempt,
                                 struct bytes password, struct fault *fault);

/* On success, fills in the caller's name and role as they are now. */
bool adm_account_find_login(struct adm_account *account, const char *cookie,
                            struct adm_caller *caller);
/* After a change of `admins`: forgets the logins that it has ended, so that putting an account back
 * as it was does not bring them back. */
void adm_account_prune_logins(struct adm_account *account);
void adm_account_log_out(struct adm_account *account, const char *cookie);
/* Call it every few seconds: it retries the writes that failed. */
void adm_account_catch_up(struct adm_account *account);

/* Whether the password of config.json is known to be the default. It takes a hash to find out,
 * which is left to the first login or to adm_account_examine(). */
bool adm_account_is_default(struct adm_account *account);
/* Whether the caller logged in with it. */
bool adm_account_must_change(struct adm_account *account, const struct adm_caller *caller);
void adm_account_examine(struct adm_account *account);
/* NULL once the password has been changed. May block on hashing. */
const char *adm_account_setup_code(struct adm_account *account);
