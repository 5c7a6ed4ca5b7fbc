/* Logins are checked in memory and written through to admin.db, so that they outlive a restart
 * and work on a full disk. Each is stored with a digest of the password's hash: resetting the
 * password in config.json ends them all. */
#include "adminsrv/account.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <uv.h>

#include "adminsrv/db/db.h"
#include "adminsrv/throttle.h"
#include "common/clock.h"
#include "common/config.h"
#include "common/mem.h"

#define DEFAULT_PASSWORD BYTES("admin")

enum { MAX_LOGINS = 256, MAX_WAITING = 32 };
enum knowledge { PASSWORD_UNEXAMINED, PASSWORD_IS_DEFAULT, PASSWORD_IS_CHOSEN };

struct login {
    char hash[PASSWORD_TOKEN_HASH_SIZE];
    int64_t expires_utc_ms;
};

struct adm_account {
    const struct config *config;
    struct adm_db *db;
    atomic_int knowledge;
    atomic_int waiting;
    atomic_bool unsaved;

    uv_mutex_t hashing; /* one hash at a time, so that guesses cannot take every core */
    char *password_hash;

    uv_mutex_t lock; /* for the rest, and never held for long */
    char password_digest[PASSWORD_TOKEN_HASH_SIZE];
    size_t login_count;
    struct login logins[MAX_LOGINS]; /* oldest first */
    struct adm_throttle throttle;
};

static void set_password_hash(struct adm_account *account, char *hash)
{
    free(account->password_hash);
    account->password_hash = hash;
    char *both = mem_printf("%s:%s", account->config->auth.username, hash);
    password_hash_token(bytes_str(both), account->password_digest);
    free(both);
}

static void load_logins(struct adm_account *account)
{
    struct adm_db *db = account->db;
    adm_db_begin(db);
    sqlite3_stmt *rows = adm_db_prepare(db, "SELECT hash, expires, default_password FROM logins"
                                            " WHERE password = ? ORDER BY expires");
    adm_db_bind_text(rows, 1, account->password_digest);
    while (account->login_count < MAX_LOGINS && adm_db_step(db, rows)) {
        struct login *login = &account->logins[account->login_count++];
        bytes_copy_text(login->hash, sizeof login->hash, bytes_str(adm_db_text(rows, 0)));
        login->expires_utc_ms = sqlite3_column_int64(rows, 1);
        account->knowledge = sqlite3_column_int(rows, 2) ? PASSWORD_IS_DEFAULT : PASSWORD_IS_CHOSEN;
    }
    adm_db_end(db, NULL);
}

static void save_logins(struct adm_account *account)
{
    struct adm_db *db = account->db;
    adm_db_begin(db);
    adm_db_step(db, adm_db_prepare(db, "DELETE FROM logins"));
    sqlite3_stmt *insert = adm_db_prepare(db, "INSERT INTO logins VALUES (?, ?, ?, ?)");
    uv_mutex_lock(&account->lock);
    for (size_t i = 0; i < account->login_count; i++) {
        adm_db_bind_text(insert, 1, account->logins[i].hash);
        sqlite3_bind_int64(insert, 2, account->logins[i].expires_utc_ms);
        adm_db_bind_text(insert, 3, account->password_digest);
        sqlite3_bind_int(insert, 4, adm_account_is_default(account));
        adm_db_step(db, insert);
    }
    uv_mutex_unlock(&account->lock);
    if (!adm_db_end(db, NULL))
        account->unsaved = true;
}

void adm_account_catch_up(struct adm_account *account)
{
    if (atomic_exchange(&account->unsaved, false))
        save_logins(account);
}

struct adm_account *adm_account_new(const struct config *config, struct adm_db *db)
{
    struct adm_account *account = mem_zalloc(sizeof *account);
    account->config = config;
    account->db = db;
    uv_mutex_init(&account->hashing);
    uv_mutex_init(&account->lock);
    set_password_hash(account, mem_strdup(config->auth.password_hash));
    load_logins(account);
    return account;
}

void adm_account_free(struct adm_account *account)
{
    adm_account_catch_up(account);
    uv_mutex_destroy(&account->hashing);
    uv_mutex_destroy(&account->lock);
    free(account->password_hash);
    free(account);
}

static struct login *find_login(struct adm_account *account, const char *cookie)
{
    char hash[PASSWORD_TOKEN_HASH_SIZE];
    password_hash_token(bytes_str(cookie), hash);
    for (size_t i = 0; i < account->login_count; i++) {
        if (strcmp(account->logins[i].hash, hash) == 0)
            return &account->logins[i];
    }
    return NULL;
}

static void remove_login(struct adm_account *account, struct login *login)
{
    const struct login *last = &account->logins[--account->login_count];
    memmove(login, login + 1, (size_t)(last - login) * sizeof *login);
}

static void add_login(struct adm_account *account, char cookie[PASSWORD_SECRET_SIZE])
{
    int64_t now_ms = clock_utc_ms();
    struct login login = { .expires_utc_ms = now_ms + (int64_t)ADM_LOGIN_LIFETIME_S * 1000 };
    password_new_token(cookie);
    password_hash_token(bytes_str(cookie), login.hash);

    uv_mutex_lock(&account->lock);
    while (account->login_count == MAX_LOGINS ||
           (account->login_count && account->logins[0].expires_utc_ms <= now_ms))
        remove_login(account, account->logins);
    account->logins[account->login_count++] = login;
    uv_mutex_unlock(&account->lock);
    save_logins(account);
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
    bool right = password_verify(account->password_hash, attempt->password) && right_name;
    uv_mutex_lock(&account->lock);
    if (right)
        adm_throttle_succeeded(&account->throttle, &attempt->caller->address);
    else
        adm_throttle_failed(&account->throttle, &attempt->caller->address, clock_monotonic_ms());
    uv_mutex_unlock(&account->lock);
    if (!right)
        return fault_set(fault, FAULT_UNAUTHORIZED, "wrong user name or password");
    account->knowledge =
        bytes_equal(attempt->password, DEFAULT_PASSWORD) ? PASSWORD_IS_DEFAULT : PASSWORD_IS_CHOSEN;
    return true;
}

bool adm_account_log_in(struct adm_account *account, struct adm_attempt *attempt,
                        struct bytes username, char cookie[PASSWORD_SECRET_SIZE],
                        struct fault *fault)
{
    if (!await_turn(account, attempt, fault))
        return false;
    bool right_name = password_equal(username, bytes_str(account->config->auth.username));
    bool ok = verify(account, attempt, right_name, fault);
    if (ok && adm_account_is_default(account) && !attempt->caller->local)
        ok = fault_set(fault, FAULT_UNAUTHORIZED,
                       "the default password works only from this machine or a private network; "
                       "change it there, or set auth.password in config.json (behind a proxy, "
                       "see web.trustedProxies)");
    if (ok && adm_account_is_default(account) && attempt->caller->rebindable)
        ok = fault_set(fault, FAULT_UNAUTHORIZED,
                       "the default password does not work under this host name; open the "
                       "dashboard by its IP address or over HTTPS, and change it there");
    if (ok)
        add_login(account, cookie);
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
    uv_mutex_lock(&account->lock);
    set_password_hash(account, hash);
    const struct login *own =
        caller->way == ADM_WAY_COOKIE ? find_login(account, caller->credential) : NULL;
    if (own)
        memmove(account->logins, own, sizeof *own);
    account->login_count = own ? 1 : 0;
    account->knowledge = PASSWORD_IS_CHOSEN;
    uv_mutex_unlock(&account->lock);
    save_logins(account);
    return true;
}

bool adm_account_change_password(struct adm_account *account, struct adm_attempt *attempt,
                                 struct bytes password, struct fault *fault)
{
    if (!await_turn(account, attempt, fault))
        return false;
    bool ok = verify(account, attempt, true, fault) &&
              replace_password(account, attempt->caller, password, fault);
    uv_mutex_unlock(&account->hashing);
    return ok;
}

bool adm_account_has_login(struct adm_account *account, const char *cookie)
{
    uv_mutex_lock(&account->lock);
    const struct login *login = find_login(account, cookie);
    bool valid = login && clock_utc_ms() < login->expires_utc_ms;
    uv_mutex_unlock(&account->lock);
    return valid;
}

void adm_account_log_out(struct adm_account *account, const char *cookie)
{
    uv_mutex_lock(&account->lock);
    struct login *login = find_login(account, cookie);
    if (login)
        remove_login(account, login);
    uv_mutex_unlock(&account->lock);
    save_logins(account);
}

bool adm_account_is_default(struct adm_account *account)
{
    return account->knowledge == PASSWORD_IS_DEFAULT;
}

void adm_account_examine(struct adm_account *account)
{
    if (account->knowledge != PASSWORD_UNEXAMINED)
        return;
    uv_mutex_lock(&account->hashing);
    bool is_default = password_verify(account->password_hash, DEFAULT_PASSWORD);
    account->knowledge = is_default ? PASSWORD_IS_DEFAULT : PASSWORD_IS_CHOSEN;
    uv_mutex_unlock(&account->hashing);
}
