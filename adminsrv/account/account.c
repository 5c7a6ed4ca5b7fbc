#include "adminsrv/account/account.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <uv.h>

#include "adminsrv/account/directory.h"
#include "adminsrv/account/setup_code.h"
#include "adminsrv/account/throttle.h"
#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/config/config.h"

#define DEFAULT_PASSWORD BYTES("admin")

enum { MAX_WAITING = 32 };
enum password_state { PASSWORD_UNEXAMINED, PASSWORD_IS_DEFAULT, PASSWORD_IS_CHOSEN };

struct adm_account {
    const struct config *config;
    struct adm_directory *directory;
    struct adm_logins *logins;
    struct adm_setup_code *setup_code;
    atomic_int password_state;
    atomic_int waiting;

    uv_mutex_t hashing; /* one hash at a time, so that guesses cannot take every core */
    /* Held while a password has changed, and the login that changed it has yet to follow. */
    uv_mutex_t changing;

    uv_mutex_t lock; /* for the throttle */
    struct adm_throttle throttle;
};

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

/* Nobody can choose the default password. */
static void follow_cluster(struct adm_account *account)
{
    if (adm_directory_follow(account->directory) && account->password_state != PASSWORD_IS_CHOSEN)
        learn(account, false);
}

static bool are_in_force(void *directory, const char *credentials)
{
    struct adm_person person;
    return adm_directory_by_credentials(directory, credentials, &person);
}

void adm_account_prune_logins(struct adm_account *account)
{
    if (uv_mutex_trylock(&account->changing) != 0)
        return; /* that change prunes them */
    adm_logins_prune(account->logins, are_in_force, account->directory);
    uv_mutex_unlock(&account->changing);
}

void adm_account_catch_up(struct adm_account *account)
{
    follow_cluster(account);
    adm_account_prune_logins(account);
    adm_logins_catch_up(account->logins);
    update_setup_code(account);
}

struct adm_account *adm_account_new(const struct config *config, struct adm_state *state,
                                    struct adm_db *db)
{
    struct adm_account *account = mem_zalloc(sizeof *account);
    account->config = config;
    account->directory = adm_directory_new(config, state);
    account->logins = adm_logins_new(db);
    account->setup_code = adm_setup_code_new(config->data_dir);
    uv_mutex_init(&account->hashing);
    uv_mutex_init(&account->changing);
    uv_mutex_init(&account->lock);
    adm_account_prune_logins(account);

    char credentials[PASSWORD_TOKEN_HASH_SIZE];
    admin_credentials(config->auth.username, config->auth.password_hash, credentials);
    bool is_default;
    if (adm_logins_password_known(account->logins, credentials, &is_default))
        learn(account, is_default);
    follow_cluster(account);
    return account;
}

void adm_account_free(struct adm_account *account)
{
    update_setup_code(account);
    adm_setup_code_free(account->setup_code);
    adm_logins_free(account->logins);
    adm_directory_free(account->directory);
    uv_mutex_destroy(&account->hashing);
    uv_mutex_destroy(&account->changing);
    uv_mutex_destroy(&account->lock);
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

/* person stays zeroed if nobody has this name. The password is hashed all the same, so that the
 * time taken does not give the names away. */
static bool verify(struct adm_account *account, const struct adm_attempt *attempt, const char *name,
                   struct adm_person *person, struct fault *fault)
{
    follow_cluster(account);
    char *hash = adm_directory_by_name(account->directory, name, person);
    bool right =
        password_verify(hash ? hash : account->config->auth.password_hash, attempt->password) &&
        hash;
    free(hash);
    if (!right)
        return fault_set(fault, FAULT_UNAUTHORIZED, "wrong user name or password");
    if (!person->listed)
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
                          const struct adm_person *person, bool right)
{
    const struct address *from = &attempt->caller->address;
    uint64_t target = *person->name ? bytes_hash(bytes_str(person->name), 0) | 1 : 0;
    uv_mutex_lock(&account->lock);
    if (right)
        adm_throttle_succeeded(&account->throttle, from, target);
    else
        adm_throttle_failed(&account->throttle, from, target, clock_monotonic_ms());
    uv_mutex_unlock(&account->lock);
    return right;
}

static void become(struct adm_caller *caller, const struct adm_person *person)
{
    bytes_copy_text(caller->name, sizeof caller->name, bytes_str(person->name));
    caller->role = person->role;
    caller->listed = person->listed;
}

bool adm_account_log_in(struct adm_account *account, struct adm_attempt *attempt,
                        const char *username, char cookie[PASSWORD_SECRET_SIZE],
                        struct fault *fault)
{
    if (!await_turn(account, attempt, fault))
        return false;
    struct adm_caller *caller = attempt->caller;
    struct adm_person person = { 0 };
    bool ok = verify(account, attempt, username, &person, fault) &&
              (person.listed || verify_setup_code(account, attempt, fault));
    /* Any other name is not recorded: it may be a password that was typed in the wrong box. */
    bytes_copy_text(caller->name, sizeof caller->name, bytes_str(person.name));
    if (count_attempt(account, attempt, &person, ok)) {
        become(caller, &person);
        adm_logins_add(account->logins, person.credentials,
                       !person.listed && adm_account_is_default(account), cookie);
    }
    uv_mutex_unlock(&account->hashing);
    return ok;
}

static bool replace_password(struct adm_account *account, const struct adm_caller *caller,
                             struct adm_person *person, struct bytes password, struct fault *fault)
{
    char *hash = password_hash(password);
    uv_mutex_lock(&account->changing);
    bool replaced = adm_directory_set_password(account->directory, person, hash, fault);
    if (replaced && caller->way == ADM_WAY_COOKIE)
        adm_logins_carry_over(account->logins, caller->credential, person->credentials);
    uv_mutex_unlock(&account->changing);
    free(hash);
    adm_account_prune_logins(account);
    if (replaced && !person->listed)
        learn(account, false);
    return replaced;
}

bool adm_account_change_password(struct adm_account *account, struct adm_attempt *attempt,
                                 struct bytes password, struct fault *fault)
{
    if (!await_turn(account, attempt, fault))
        return false;
    const struct adm_caller *caller = attempt->caller;
    const char *name = caller->listed ? caller->name : account->config->auth.username;
    struct adm_person person = { 0 };
    bool right = verify(account, attempt, name, &person, fault);
    bool ok = count_attempt(account, attempt, &person, right) &&
              replace_password(account, caller, &person, password, fault);
    uv_mutex_unlock(&account->hashing);
    return ok;
}

bool adm_account_find_login(struct adm_account *account, const char *cookie,
                            struct adm_caller *caller)
{
    char credentials[PASSWORD_TOKEN_HASH_SIZE];
    struct adm_person person;
    if (!adm_logins_find(account->logins, cookie, credentials))
        return false;
    follow_cluster(account);
    bool found = adm_directory_by_credentials(account->directory, credentials, &person);
    if (!found) {
        /* This may be the very login that is changing its password. */
        uv_mutex_lock(&account->changing);
        found = adm_logins_find(account->logins, cookie, credentials) &&
                adm_directory_by_credentials(account->directory, credentials, &person);
        uv_mutex_unlock(&account->changing);
    }
    if (found)
        become(caller, &person);
    return found;
}

void adm_account_log_out(struct adm_account *account, const char *cookie)
{
    adm_logins_remove(account->logins, cookie);
}

bool adm_account_is_default(struct adm_account *account)
{
    return account->password_state == PASSWORD_IS_DEFAULT;
}

bool adm_account_must_change(struct adm_account *account, const struct adm_caller *caller)
{
    return caller->way == ADM_WAY_COOKIE && !caller->listed && adm_account_is_default(account);
}

void adm_account_examine(struct adm_account *account)
{
    if (account->password_state != PASSWORD_UNEXAMINED)
        return;
    uv_mutex_lock(&account->hashing);
    if (account->password_state == PASSWORD_UNEXAMINED)
        learn(account, password_verify(account->config->auth.password_hash, DEFAULT_PASSWORD));
    uv_mutex_unlock(&account->hashing);
}

const char *adm_account_setup_code(struct adm_account *account)
{
    adm_account_examine(account);
    return adm_account_is_default(account) ? adm_setup_code_text(account->setup_code) : NULL;
}
