#include "adminsrv/account/account.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <uv.h>

#include "adminsrv/account/setup_code.h"
#include "adminsrv/account/throttle.h"
#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/config/config.h"
#include "common/config/config_file.h"

#define DEFAULT_PASSWORD BYTES("admin")

enum { MAX_WAITING = 32 };
enum password_state { PASSWORD_UNEXAMINED, PASSWORD_IS_DEFAULT, PASSWORD_IS_CHOSEN };

struct adm_account {
    const struct config *config;
    struct adm_logins *logins;
    struct adm_setup_code *setup_code;
    atomic_int password_state;
    atomic_int waiting;

    uv_mutex_t hashing; /* one hash at a time, so that guesses cannot take every core */
    char *password_hash;

    uv_mutex_t lock; /* for the throttle */
    struct adm_throttle throttle;
};

/* Logins are stored under this, so that resetting the password in config.json ends them all.
 * Released with free(). */
static char *credentials_of(const struct adm_account *account)
{
    return mem_printf("%s:%s", account->config->auth.username, account->password_hash);
}

static void update_setup_code(struct adm_account *account)
{
    if (account->password_state == PASSWORD_IS_DEFAULT)
        adm_setup_code_publish(account->setup_code);
    else if (account->password_state == PASSWORD_IS_CHOSEN)
        adm_setup_code_retire(account->setup_code);
}

static void learn(struct adm_account *account, bool is_default)
{
    account->password_state = is_default ? PASSWORD_IS_DEFAULT : PASSWORD_IS_CHOSEN;
    update_setup_code(account);
}

void adm_account_catch_up(struct adm_account *account)
{
    adm_logins_catch_up(account->logins);
    update_setup_code(account);
}

struct adm_account *adm_account_new(const struct config *config, struct adm_db *db)
{
    struct adm_account *account = mem_zalloc(sizeof *account);
    account->config = config;
    account->password_hash = mem_strdup(config->auth.password_hash);
    account->setup_code = adm_setup_code_new(config->data_dir);
    uv_mutex_init(&account->hashing);
    uv_mutex_init(&account->lock);
    char *credentials = credentials_of(account);
    account->logins = adm_logins_new(db, credentials);
    free(credentials);
    bool is_default;
    if (adm_logins_password_known(account->logins, &is_default))
        learn(account, is_default);
    return account;
}

void adm_account_free(struct adm_account *account)
{
    update_setup_code(account);
    adm_setup_code_free(account->setup_code);
    adm_logins_free(account->logins);
    uv_mutex_destroy(&account->hashing);
    uv_mutex_destroy(&account->lock);
    free(account->password_hash);
    free(account);
}

static bool may_try(struct adm_account *account, struct adm_attempt *attempt, struct fault *fault)
{
    uv_mutex_lock(&account->lock);
    attempt->retry_after_s =
        adm_throttle_wait_s(&account->throttle, &attempt->caller->address, clock_monotonic_ms());
    uv_mutex_unlock(&account->lock);
    return !attempt->retry_after_s ||
           fault_set(fault, FAULT_RATE_LIMITED, "too many failed logins; try again in %u s",
                     attempt->retry_after_s);
}

/* On success the caller holds account->hashing. */
static bool await_turn(struct adm_account *account, struct adm_attempt *attempt,
                       struct fault *fault)
{
    if (!may_try(account, attempt, fault))
        return false;
    if (++account->waiting > MAX_WAITING) {
        account->waiting--;
        attempt->retry_after_s = 1;
        return fault_set(fault, FAULT_RATE_LIMITED, "too many logins are waiting; try again");
    }
    uv_mutex_lock(&account->hashing);
    account->waiting--;
    /* Guesses that were sent together are slowed like any others. */
    if (may_try(account, attempt, fault))
        return true;
    uv_mutex_unlock(&account->hashing);
    return false;
}

/* The password is hashed whatever the name, so that the time taken does not give the name away. */
static bool verify(struct adm_account *account, const struct adm_attempt *attempt, bool right_name,
                   struct fault *fault)
{
    if (!password_verify(account->password_hash, attempt->password) || !right_name)
        return fault_set(fault, FAULT_UNAUTHORIZED, "wrong user name or password");
    learn(account, bytes_equal(attempt->password, DEFAULT_PASSWORD));
    return true;
}

static bool verify_setup_code(struct adm_account *account, const struct adm_attempt *attempt,
                              struct fault *fault)
{
    const char *given = attempt->setup_code ? attempt->setup_code : "";
    return !adm_account_is_default(account) || attempt->caller->local ||
           adm_setup_code_matches(account->setup_code, given) ||
           fault_set(fault, FAULT_SETUP_CODE_REQUIRED,
                     "setupCode: %s; the broker's log and `elxmqttctl setup-code` show it",
                     *given ? "is wrong"
                            : "is required with the default password, except at localhost");
}

/* Returns right. */
static bool count_attempt(struct adm_account *account, const struct adm_attempt *attempt,
                          bool right)
{
    uv_mutex_lock(&account->lock);
    if (right)
        adm_throttle_succeeded(&account->throttle, &attempt->caller->address);
    else
        adm_throttle_failed(&account->throttle, &attempt->caller->address, clock_monotonic_ms());
    uv_mutex_unlock(&account->lock);
    return right;
}

bool adm_account_log_in(struct adm_account *account, struct adm_attempt *attempt,
                        struct bytes username, char cookie[PASSWORD_SECRET_SIZE],
                        struct fault *fault)
{
    if (!await_turn(account, attempt, fault))
        return false;
    bool right_name = password_equal(username, bytes_str(account->config->auth.username));
    bool ok = count_attempt(account, attempt,
                            verify(account, attempt, right_name, fault) &&
                                verify_setup_code(account, attempt, fault));
    if (ok)
        adm_logins_add(account->logins, adm_account_is_default(account), cookie);
    uv_mutex_unlock(&account->hashing);
    return ok;
}

static bool replace_password(struct adm_account *account, const struct adm_caller *caller,
                             struct bytes password, struct fault *fault)
{
    char *hash = password_hash(password);
    if (!config_store_password_hash(account->config, hash, fault)) {
        free(hash);
        fault->code = FAULT_UNAVAILABLE;
        return fault_within(fault, "the password cannot be saved: ");
    }
    free(account->password_hash);
    account->password_hash = hash;
    char *credentials = credentials_of(account);
    adm_logins_keep_only(account->logins, caller->way == ADM_WAY_COOKIE ? caller->credential : NULL,
                         credentials);
    free(credentials);
    learn(account, false);
    return true;
}

bool adm_account_change_password(struct adm_account *account, struct adm_attempt *attempt,
                                 struct bytes password, struct fault *fault)
{
    if (!await_turn(account, attempt, fault))
        return false;
    bool ok = count_attempt(account, attempt, verify(account, attempt, true, fault)) &&
              replace_password(account, attempt->caller, password, fault);
    uv_mutex_unlock(&account->hashing);
    return ok;
}

bool adm_account_has_login(struct adm_account *account, const char *cookie)
{
    return adm_logins_has(account->logins, cookie);
}

void adm_account_log_out(struct adm_account *account, const char *cookie)
{
    adm_logins_remove(account->logins, cookie);
}

bool adm_account_is_default(struct adm_account *account)
{
    return account->password_state == PASSWORD_IS_DEFAULT;
}

void adm_account_examine(struct adm_account *account)
{
    if (account->password_state != PASSWORD_UNEXAMINED)
        return;
    uv_mutex_lock(&account->hashing);
    if (account->password_state == PASSWORD_UNEXAMINED)
        learn(account, password_verify(account->password_hash, DEFAULT_PASSWORD));
    uv_mutex_unlock(&account->hashing);
}

const char *adm_account_setup_code(struct adm_account *account)
{
    adm_account_examine(account);
    return adm_account_is_default(account) ? adm_setup_code_text(account->setup_code) : NULL;
}
