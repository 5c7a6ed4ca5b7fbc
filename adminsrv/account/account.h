/* The one administrator: the password, and the logins that hold a cookie. Any thread. */
#pragma once

#include "adminsrv/account/caller.h"
#include "adminsrv/account/logins.h"
#include "common/base/bytes.h"
#include "common/base/fault.h"

struct config;
struct adm_db;
struct adm_account;

/* Borrows both, and takes up the logins that admin.db holds. */
struct adm_account *adm_account_new(const struct config *config, struct adm_db *db);
void adm_account_free(struct adm_account *account);

/* One try at the password. */
struct adm_attempt {
    const struct adm_caller *caller;
    struct bytes password;  /* without NUL, which HMAC would take for padding */
    const char *setup_code; /* or NULL */
    unsigned retry_after_s; /* set with FAULT_RATE_LIMITED */
};

/* These two block on hashing. A wrong name or password is FAULT_UNAUTHORIZED. Unless the
 * caller is local, a login with the default password also takes the setup code. */
bool adm_account_log_in(struct adm_account *account, struct adm_attempt *attempt,
                        struct bytes username, char cookie[PASSWORD_SECRET_SIZE],
                        struct fault *fault);
/* Ends every login but the caller's. */
bool adm_account_change_password(struct adm_account *account, struct adm_attempt *attempt,
                                 struct bytes password, struct fault *fault);

bool adm_account_has_login(struct adm_account *account, const char *cookie);
void adm_account_log_out(struct adm_account *account, const char *cookie);
/* Call it every few seconds: it retries the writes that failed. */
void adm_account_catch_up(struct adm_account *account);

/* Whether the password is known to be the default. It takes a hash to find out, which is left to
 * the first login or to adm_account_examine(). */
bool adm_account_is_default(struct adm_account *account);
void adm_account_examine(struct adm_account *account);
/* NULL once the password has been changed. May block on hashing. */
const char *adm_account_setup_code(struct adm_account *account);
