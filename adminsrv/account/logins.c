/* A login ages by the monotonic clock, so setting the time neither ends nor lengthens it. Its end
 * is stored as a date, together with the date of that save: the difference is the time that it had
 * left, whatever the clock said. */
#include "adminsrv/account/logins.h"

#include <stdlib.h>
#include <uv.h>

#include "adminsrv/db/db.h"
#include "common/base/clock.h"
#include "common/base/mem.h"

enum { MAX_LOGINS = 256, LIFETIME_MS = ADM_LOGIN_LIFETIME_S * 1000, SAVE_EVERY_MS = 60000 };

struct login {
    char hash[PASSWORD_TOKEN_HASH_SIZE];
    char credentials[PASSWORD_TOKEN_HASH_SIZE];
    bool default_password;
    int64_t expires_ms;
};

struct adm_logins {
    struct adm_db *db;
    uv_mutex_t lock; /* for the rest, and never held for long */
    bool unsaved;
    int64_t saved_utc_ms;
    size_t count;
    struct login items[MAX_LOGINS]; /* oldest first */
};

/* 0 where the file is from before that date was kept. */
static int64_t read_save_time(struct adm_db *db)
{
    bool kept = adm_db_number(
        db, adm_db_prepare(db, "SELECT 1 FROM sqlite_schema WHERE name = 'logins_saved'"));
    return kept ? adm_db_number(db, adm_db_prepare(db, "SELECT time FROM logins_saved")) : 0;
}

static void load(struct adm_logins *logins)
{
    struct adm_db *db = logins->db;
    adm_db_begin(db);
    int64_t saved_utc_ms = read_save_time(db);
    int64_t now_utc_ms =
        saved_utc_ms ? saved_utc_ms + clock_since_ms(saved_utc_ms) : clock_utc_ms();
    sqlite3_stmt *rows = adm_db_prepare(
        db, "SELECT hash, expires, default_password, password FROM logins ORDER BY expires");
    while (logins->count < MAX_LOGINS && adm_db_step(db, rows)) {
        struct login *login = &logins->items[logins->count++];
        bytes_copy_text(login->hash, sizeof login->hash, bytes_str(adm_db_text(rows, 0)));
        int64_t left_ms = sqlite3_column_int64(rows, 1) - now_utc_ms;
        login->expires_ms = clock_monotonic_ms() + (left_ms < LIFETIME_MS ? left_ms : LIFETIME_MS);
        login->default_password = sqlite3_column_int(rows, 2);
        bytes_copy_text(login->credentials, sizeof login->credentials,
                        bytes_str(adm_db_text(rows, 3)));
        logins->unsaved = true;
    }
    adm_db_end(db, NULL);
}

static void remove_login(struct adm_logins *logins, struct login *login)
{
    const struct login *last = &logins->items[--logins->count];
    memmove(login, login + 1, (size_t)(last - login) * sizeof *login);
}

static void save(struct adm_logins *logins)
{
    static const char *const preparations[] = {
        "CREATE TABLE IF NOT EXISTS logins_saved (time INTEGER NOT NULL)",
        "DELETE FROM logins_saved",
        "DELETE FROM logins",
    };
    struct adm_db *db = logins->db;
    adm_db_begin(db);
    for (size_t i = 0; i < ARRAY_LEN(preparations); i++)
        adm_db_step(db, adm_db_prepare(db, preparations[i]));
    int64_t now_ms = clock_monotonic_ms();
    int64_t now_utc_ms = clock_utc_ms();
    sqlite3_stmt *date = adm_db_prepare(db, "INSERT INTO logins_saved VALUES (?)");
    sqlite3_bind_int64(date, 1, now_utc_ms);
    adm_db_step(db, date);

    sqlite3_stmt *insert = adm_db_prepare(db, "INSERT INTO logins VALUES (?, ?, ?, ?)");
    uv_mutex_lock(&logins->lock);
    logins->unsaved = false;
    logins->saved_utc_ms = now_utc_ms;
    while (logins->count && logins->items[0].expires_ms <= now_ms)
        remove_login(logins, logins->items);
    for (size_t i = 0; i < logins->count; i++) {
        adm_db_bind_text(insert, 1, logins->items[i].hash);
        sqlite3_bind_int64(insert, 2, now_utc_ms + logins->items[i].expires_ms - now_ms);
        adm_db_bind_text(insert, 3, logins->items[i].credentials);
        sqlite3_bind_int(insert, 4, logins->items[i].default_password);
        adm_db_step(db, insert);
    }
    uv_mutex_unlock(&logins->lock);
    if (!adm_db_end(db, NULL)) {
        uv_mutex_lock(&logins->lock);
        logins->unsaved = true;
        uv_mutex_unlock(&logins->lock);
    }
}

/* Going by the date, a step of the clock in either direction is followed by a save at once. */
void adm_logins_catch_up(struct adm_logins *logins)
{
    uv_mutex_lock(&logins->lock);
    bool due = logins->unsaved ||
               (logins->count && llabs(clock_utc_ms() - logins->saved_utc_ms) >= SAVE_EVERY_MS);
    uv_mutex_unlock(&logins->lock);
    if (due)
        save(logins);
}

struct adm_logins *adm_logins_new(struct adm_db *db)
{
    struct adm_logins *logins = mem_zalloc(sizeof *logins);
    logins->db = db;
    uv_mutex_init(&logins->lock);
    load(logins);
    return logins;
}

void adm_logins_free(struct adm_logins *logins)
{
    adm_logins_catch_up(logins);
    uv_mutex_destroy(&logins->lock);
    free(logins);
}

static struct login *find(struct adm_logins *logins, const char *cookie)
{
    char hash[PASSWORD_TOKEN_HASH_SIZE];
    password_hash_token(bytes_str(cookie), hash);
    for (size_t i = 0; i < logins->count; i++) {
        if (strcmp(logins->items[i].hash, hash) == 0)
            return &logins->items[i];
    }
    return NULL;
}

/* The oldest login of whoever has the most, so that nobody ends another's by logging in often. */
static struct login *most_dispensable(struct adm_logins *logins)
{
    struct login *chosen = logins->items;
    size_t most = 0;
    for (size_t i = 0; i < logins->count; i++) {
        size_t count = 0;
        for (size_t j = i; j < logins->count; j++)
            count += strcmp(logins->items[i].credentials, logins->items[j].credentials) == 0;
        if (count > most) {
            most = count;
            chosen = &logins->items[i];
        }
    }
    return chosen;
}

void adm_logins_add(struct adm_logins *logins, const char *credentials, bool default_password,
                    char cookie[PASSWORD_SECRET_SIZE])
{
    struct login login = { .default_password = default_password,
                           .expires_ms = clock_monotonic_ms() + LIFETIME_MS };
    memcpy(login.credentials, credentials, sizeof login.credentials);
    password_new_token(cookie);
    password_hash_token(bytes_str(cookie), login.hash);

    uv_mutex_lock(&logins->lock);
    if (logins->count == MAX_LOGINS)
        remove_login(logins, most_dispensable(logins));
    logins->items[logins->count++] = login;
    uv_mutex_unlock(&logins->lock);
    save(logins);
}

bool adm_logins_find(struct adm_logins *logins, const char *cookie,
                     char credentials[PASSWORD_TOKEN_HASH_SIZE])
{
    uv_mutex_lock(&logins->lock);
    const struct login *login = find(logins, cookie);
    bool valid = login && clock_monotonic_ms() < login->expires_ms;
    if (valid)
        memcpy(credentials, login->credentials, sizeof login->credentials);
    uv_mutex_unlock(&logins->lock);
    return valid;
}

void adm_logins_remove(struct adm_logins *logins, const char *cookie)
{
    uv_mutex_lock(&logins->lock);
    struct login *login = find(logins, cookie);
    if (login)
        remove_login(logins, login);
    uv_mutex_unlock(&logins->lock);
    save(logins);
}

void adm_logins_carry_over(struct adm_logins *logins, const char *cookie, const char *credentials)
{
    uv_mutex_lock(&logins->lock);
    struct login *login = find(logins, cookie);
    if (login) {
        memcpy(login->credentials, credentials, sizeof login->credentials);
        login->default_password = false;
    }
    uv_mutex_unlock(&logins->lock);
    save(logins);
}

void adm_logins_prune(struct adm_logins *logins,
                      bool (*in_force)(void *context, const char *credentials), void *context)
{
    uv_mutex_lock(&logins->lock);
    size_t before = logins->count;
    for (size_t i = logins->count; i-- > 0;) {
        if (!in_force(context, logins->items[i].credentials))
            remove_login(logins, &logins->items[i]);
    }
    bool changed = logins->count != before;
    uv_mutex_unlock(&logins->lock);
    if (changed)
        save(logins);
}

bool adm_logins_password_known(struct adm_logins *logins, const char *credentials, bool *is_default)
{
    bool known = false;
    uv_mutex_lock(&logins->lock);
    for (size_t i = 0; !known && i < logins->count; i++) {
        known = strcmp(logins->items[i].credentials, credentials) == 0;
        *is_default = logins->items[i].default_password;
    }
    uv_mutex_unlock(&logins->lock);
    return known;
}
