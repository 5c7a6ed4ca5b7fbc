#include "adminsrv/db/db.h"

#include <stdlib.h>
#include <string.h>
#include <uv.h>

#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/platform/file.h"
#include "common/text/log.h"

enum { FORMAT_VERSION = 1, BUSY_TIMEOUT_MS = 2000 };

static const char schema[] =
    "BEGIN;"
    "CREATE TABLE events (id INTEGER PRIMARY KEY, time INTEGER NOT NULL, type TEXT NOT NULL,"
    " reason TEXT NOT NULL, client_id TEXT NOT NULL, username TEXT NOT NULL,"
    " address TEXT NOT NULL, detail TEXT NOT NULL, count INTEGER NOT NULL,"
    " serial INTEGER, revision INTEGER);"
    "CREATE INDEX events_by_type ON events (type);"
    "CREATE INDEX events_by_client ON events (client_id);"
    "CREATE INDEX events_by_serial ON events (serial) WHERE serial IS NOT NULL;"
    "CREATE INDEX events_by_revision ON events (revision) WHERE revision IS NOT NULL;"
    "CREATE TABLE event_cursor (only INTEGER PRIMARY KEY CHECK (only = 1), boot TEXT NOT NULL,"
    " serial INTEGER NOT NULL, last_id_before INTEGER NOT NULL);"
    "CREATE TABLE history (time INTEGER PRIMARY KEY, clients REAL, subscriptions REAL,"
    " retained REAL, queued REAL, messagesReceived REAL, messagesSent REAL, messagesDropped REAL,"
    " bytesReceived REAL, bytesSent REAL, brokerMemoryBytes REAL, cpuPercent REAL,"
    " memoryPercent REAL);"
    "CREATE TABLE logins (hash TEXT NOT NULL, expires INTEGER NOT NULL, password TEXT NOT NULL,"
    " default_password INTEGER NOT NULL);"
    "CREATE TABLE alerts (kind TEXT NOT NULL, subject TEXT NOT NULL, message TEXT NOT NULL,"
    " since INTEGER NOT NULL, PRIMARY KEY (kind, subject));"
    "PRAGMA user_version = 1;"
    "COMMIT;";

/* Tables that a file of this format may lack. See presence.c. */
static const char additions[] =
    "CREATE TABLE IF NOT EXISTS presence (client_id TEXT NOT NULL, username TEXT NOT NULL,"
    " online INTEGER NOT NULL, since INTEGER NOT NULL, reason TEXT NOT NULL,"
    " address TEXT NOT NULL, doubted INTEGER, PRIMARY KEY (client_id, username)) WITHOUT ROWID;"
    "CREATE INDEX IF NOT EXISTS presence_by_user ON presence (username, online, since);"
    "CREATE TABLE IF NOT EXISTS presence_state (only INTEGER PRIMARY KEY CHECK (only = 1),"
    " heard INTEGER NOT NULL, gaps INTEGER NOT NULL, gaps_closed INTEGER NOT NULL);"
    /* With a constraint here, each DELETE would copy the pages that it touches into memory. */
    "CREATE TABLE IF NOT EXISTS presence_count (online INTEGER, total INTEGER);"
    "CREATE TRIGGER IF NOT EXISTS presence_added AFTER INSERT ON presence BEGIN"
    " UPDATE presence_count SET online = online + new.online, total = total + 1; END;"
    "CREATE TRIGGER IF NOT EXISTS presence_changed AFTER UPDATE OF online ON presence"
    " WHEN new.online != old.online BEGIN"
    " UPDATE presence_count SET online = online + new.online - old.online; END;"
    "CREATE TRIGGER IF NOT EXISTS presence_removed AFTER DELETE ON presence BEGIN"
    " UPDATE presence_count SET online = online - old.online, total = total - 1; END;"
    "INSERT INTO presence_count SELECT (SELECT count(*) FROM presence WHERE online),"
    " (SELECT count(*) FROM presence) WHERE NOT EXISTS (SELECT 1 FROM presence_count);";

/* A crash of the process loses nothing; one of the machine may lose the last moments. */
static const char tuning[] = "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                             "PRAGMA journal_size_limit = 4194304; PRAGMA cache_size = -256;"
                             "PRAGMA temp_store = MEMORY;";

struct adm_db {
    uv_mutex_t lock;
    char *path;
    sqlite3 *sql; /* may be NULL between transactions, which then open the file */
    int error;    /* the first of this transaction */
    struct fault fault;
    int64_t changes_at_begin;
    int additions_error; /* why those tables could not be made yet */
    bool failing;
    bool exclusive; /* the connection locks others out, such as a backup's */
    char *corruption;
};

static bool is_corruption(int error)
{
    return error == SQLITE_CORRUPT || error == SQLITE_NOTADB;
}

static bool may_lack_room(int error)
{
    return error == SQLITE_FULL || error == SQLITE_IOERR;
}

/* Returns whether all is well so far. */
static bool note(struct adm_db *db, int result)
{
    if (!db->error && result != SQLITE_OK && result != SQLITE_ROW && result != SQLITE_DONE) {
        db->error = result;
        fault_format(&db->fault, FAULT_UNAVAILABLE, "%s: %s", db->path, sqlite3_errstr(result));
    }
    return !db->error;
}

static bool run(struct adm_db *db, const char *sql)
{
    return !db->error && note(db, sqlite3_exec(db->sql, sql, NULL, NULL, NULL));
}

static void finalize_statements(struct adm_db *db)
{
    for (sqlite3_stmt *open; db->sql && (open = sqlite3_next_stmt(db->sql, NULL));)
        sqlite3_finalize(open);
}

/* Closing would otherwise copy the write-ahead log into the file. */
static void close_untouched(struct adm_db *db)
{
    finalize_statements(db);
    if (db->sql)
        sqlite3_db_config(db->sql, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_close(db->sql);
    db->sql = NULL;
}

static int64_t open_and_read_version(struct adm_db *db, const char *name, int flags)
{
    db->error = SQLITE_OK;
    if (!note(db, sqlite3_open_v2(name, &db->sql, flags | SQLITE_OPEN_NOMUTEX, NULL)))
        return 0;
    sqlite3_busy_timeout(db->sql, BUSY_TIMEOUT_MS);
    if (db->exclusive)
        run(db, "PRAGMA locking_mode = EXCLUSIVE");
    int64_t version = adm_db_number(db, adm_db_prepare(db, "PRAGMA user_version"));
    if (version > FORMAT_VERSION) {
        db->error = SQLITE_ERROR;
        fault_format(&db->fault, FAULT_UNAVAILABLE,
                     "%s has format version %lld, which is newer than this program's (%d)",
                     db->path, (long long)version, FORMAT_VERSION);
    }
    return version;
}

/* What an older release stored can be read even while there is no room to add to it. */
static bool add_tables(struct adm_db *db)
{
    int result = sqlite3_exec(db->sql, additions, NULL, NULL, NULL);
    db->additions_error = may_lack_room(result) ? result : SQLITE_OK;
    return db->additions_error || note(db, result);
}

static bool connect_to_file(struct adm_db *db, bool exclusive)
{
    db->exclusive = exclusive;
    int64_t version =
        open_and_read_version(db, db->path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
    if (!db->error && sqlite3_db_readonly(db->sql, "main"))
        note(db, SQLITE_READONLY);
    sqlite3_stmt *verdict = adm_db_prepare(db, "PRAGMA quick_check(1)");
    if (adm_db_step(db, verdict) && strcmp(adm_db_text(verdict, 0), "ok") != 0)
        note(db, SQLITE_CORRUPT);
    finalize_statements(db);
    if (run(db, tuning) && (version == FORMAT_VERSION || run(db, schema)) && add_tables(db))
        return true;
    close_untouched(db);
    return false;
}

/* Even to read, SQLite makes a file for the WAL's index, unless it has the database to itself. */
static bool open_file(struct adm_db *db)
{
    return connect_to_file(db, false) || (may_lack_room(db->error) && connect_to_file(db, true));
}

static bool replace_corrupt_file(struct adm_db *db)
{
    static const char *const suffixes[] = { "-wal", "-shm", "" };
    close_untouched(db);
    char *aside = mem_printf("%s.corrupt-%lld", db->path, (long long)clock_utc_ms());
    int error = 0;
    for (size_t i = 0; i < ARRAY_LEN(suffixes) && !error; i++) {
        char *from = mem_printf("%s%s", db->path, suffixes[i]);
        char *to = mem_printf("%s%s", aside, suffixes[i]);
        uv_fs_t request;
        error = uv_fs_rename(NULL, &request, from, to, NULL);
        error = error == UV_ENOENT ? 0 : error;
        uv_fs_req_cleanup(&request);
        free(from);
        free(to);
    }
    if (error) {
        fault_format(&db->fault, FAULT_UNAVAILABLE, "%s is corrupt and cannot be set aside: %s",
                     db->path, uv_strerror(error));
    } else {
        free(db->corruption);
        db->corruption = mem_printf(ADM_DB_FILE " was corrupt, and was set aside as %s", aside);
    }
    free(aside);
    return !error && open_file(db);
}

struct adm_db *adm_db_open(const char *data_dir, struct fault *fault)
{
    struct adm_db *db = mem_zalloc(sizeof *db);
    uv_mutex_init(&db->lock);
    db->path = file_path_join(data_dir, ADM_DB_FILE);
    if (open_file(db) || (is_corruption(db->error) && replace_corrupt_file(db)))
        return db;
    if (may_lack_room(db->error)) { /* every transaction tries again */
        log_error("%s", db->fault.message);
        db->failing = true;
        return db;
    }
    *fault = db->fault;
    adm_db_close(db);
    return NULL;
}

void adm_db_close(struct adm_db *db)
{
    sqlite3_close(db->sql);
    uv_mutex_destroy(&db->lock);
    free(db->corruption);
    free(db->path);
    free(db);
}

bool adm_db_check(const char *data_dir, struct fault *fault)
{
    struct adm_db db = { .path = file_path_join(data_dir, ADM_DB_FILE) };
    char *uri = file_sqlite_reading_uri(db.path);
    if (file_exists(db.path))
        open_and_read_version(&db, uri, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI);
    free(uri);
    close_untouched(&db);
    free(db.path);
    *fault = db.fault;
    /* It is busy while an adminsrv, which has accepted it, runs on a full disk. */
    return !db.error || is_corruption(db.error) || db.error == SQLITE_BUSY;
}

void adm_db_begin(struct adm_db *db)
{
    uv_mutex_lock(&db->lock);
    db->error = SQLITE_OK;
    bool open = db->sql ? !db->additions_error || add_tables(db) : open_file(db);
    if (open && run(db, "BEGIN"))
        db->changes_at_begin = sqlite3_total_changes64(db->sql);
}

sqlite3_stmt *adm_db_prepare(struct adm_db *db, const char *sql)
{
    sqlite3_stmt *statement = NULL;
    if (db->error)
        return NULL;
    int result = sqlite3_prepare_v2(db->sql, sql, -1, &statement, NULL);
    note(db, result == SQLITE_ERROR && db->additions_error ? db->additions_error : result);
    return statement;
}

bool adm_db_step(struct adm_db *db, sqlite3_stmt *statement)
{
    if (db->error)
        return false;
    int result = sqlite3_step(statement);
    if (result == SQLITE_ROW)
        return true;
    note(db, result);
    sqlite3_reset(statement);
    return false;
}

int64_t adm_db_number(struct adm_db *db, sqlite3_stmt *statement)
{
    int64_t number = adm_db_step(db, statement) ? sqlite3_column_int64(statement, 0) : 0;
    sqlite3_reset(statement);
    return number;
}

bool adm_db_end(struct adm_db *db, struct fault *fault)
{
    finalize_statements(db);
    bool ok = run(db, "COMMIT");
    bool wrote = ok && sqlite3_total_changes64(db->sql) != db->changes_at_begin;
    if (wrote && db->exclusive)
        close_untouched(db); /* there is room again for an ordinary connection */
    if (wrote && db->failing) {
        log_info("%s can be written again", db->path);
        db->failing = false;
    }
    if (!ok) {
        if (fault)
            *fault = db->fault;
        if (!db->failing)
            log_error("%s", db->fault.message);
        if (db->sql)
            sqlite3_exec(db->sql, "ROLLBACK", NULL, NULL, NULL);
        db->failing = !(is_corruption(db->error) && replace_corrupt_file(db));
    }
    uv_mutex_unlock(&db->lock);
    return ok;
}

void adm_db_bind_text(sqlite3_stmt *statement, int index, const char *text)
{
    sqlite3_bind_text(statement, index, text ? text : "", -1, SQLITE_STATIC);
}

const char *adm_db_text(sqlite3_stmt *statement, int column)
{
    const char *text = (const char *)sqlite3_column_text(statement, column);
    return text ? text : "";
}

void adm_db_release_memory(struct adm_db *db)
{
    uv_mutex_lock(&db->lock);
    if (db->sql)
        sqlite3_db_release_memory(db->sql);
    uv_mutex_unlock(&db->lock);
}

bool adm_db_failing(struct adm_db *db, struct fault *why)
{
    uv_mutex_lock(&db->lock);
    bool failing = db->failing;
    *why = db->fault;
    uv_mutex_unlock(&db->lock);
    return failing;
}

char *adm_db_take_corruption(struct adm_db *db)
{
    uv_mutex_lock(&db->lock);
    char *corruption = db->corruption;
    db->corruption = NULL;
    uv_mutex_unlock(&db->lock);
    return corruption;
}
