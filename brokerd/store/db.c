/* Most records live for a millisecond, and a row for each would cost more than all the rest of
 * the broker. So a commit appends its encoded changes to the journal table as one row, and the
 * overlay works out their net effect. A long journal is rewritten as that net effect; a large net
 * effect is folded into the record tables. At every commit, the tables plus the journal are the
 * whole state. */
#include "brokerd/store/db.h"

#include <stdlib.h>
#include <uv.h>

#include "brokerd/store/file.h"
#include "brokerd/store/overlay.h"
#include "brokerd/store/schema.h"
#include "common/mem.h"

enum {
    JOURNAL_BYTES = 6 << 20,
    /* Above what a busy broker has in flight, yet folded in a few tens of milliseconds. */
    FOLD_BYTES = 3 << 20,
    FOLD_CHANGES = 40000,
    WAL_PAGES = (24 << 20) / BK_SCHEMA_PAGE_SIZE,
    QUIET_WAL_PAGES = (1 << 20) / BK_SCHEMA_PAGE_SIZE,
    SPARE_PAGES = 2 * JOURNAL_BYTES / BK_SCHEMA_PAGE_SIZE,
    VACUUM_STEP_PAGES = (4 << 20) / BK_SCHEMA_PAGE_SIZE,
    OPEN_TIMEOUT_MS = 5000,
};

struct bk_db {
    char *path;
    char *aside; /* where a corrupt file went, until its successor is open */
    sqlite3 *sql;
    sqlite3_stmt *append;
    struct bk_tables tables;
    struct bk_overlay overlay;
    size_t journaled; /* how much of the overlay's log the journal table holds */
    bool stale;       /* the journal table holds a log that has been compacted since */
    enum durability durability;
    int wal_pages;
    bool shrunk; /* the file gets shorter at the next checkpoint */
    struct fault damage;
    struct fault fault;
};

struct bk_db *bk_db_new(const char *path)
{
    struct bk_db *db = mem_zalloc(sizeof *db);
    db->path = mem_strdup(path);
    return db;
}

static void disconnect(struct bk_db *db)
{
    bk_tables_deinit(&db->tables);
    sqlite3_finalize(db->append);
    sqlite3_close(db->sql);
    bk_overlay_deinit(&db->overlay);
    *db = (struct bk_db){
        .path = db->path, .aside = db->aside, .damage = db->damage, .fault = db->fault
    };
}

void bk_db_free(struct bk_db *db)
{
    disconnect(db);
    free(db->path);
    free(db->aside);
    free(db);
}

const struct fault *bk_db_fault(const struct bk_db *db)
{
    return &db->fault;
}

static int run(struct bk_db *db, const char *text)
{
    return sqlite3_exec(db->sql, text, NULL, NULL, NULL);
}

static int query_number(struct bk_db *db, const char *text, int *out)
{
    sqlite3_stmt *statement;
    int result = sqlite3_prepare_v2(db->sql, text, -1, &statement, NULL);
    if (result != SQLITE_OK)
        return result;
    if (sqlite3_step(statement) == SQLITE_ROW)
        *out = sqlite3_column_int(statement, 0);
    return sqlite3_finalize(statement);
}

/* Turns SQLite's result into an outcome and a fault, and ends a transaction that it broke. */
static enum bk_outcome conclude(struct bk_db *db, int result)
{
    if (result == SQLITE_OK)
        return BK_OUTCOME_OK;
    bool is_latest = sqlite3_errcode(db->sql) == result;
    const char *what = is_latest ? sqlite3_errmsg(db->sql) : sqlite3_errstr(result);
    int cause = is_latest && result == SQLITE_IOERR ? sqlite3_system_errno(db->sql) : 0;
    if (cause)
        fault_format(&db->fault, FAULT_UNAVAILABLE, "%s: %s (%s)", db->path, what,
                     uv_strerror(uv_translate_sys_error(cause)));
    else
        fault_format(&db->fault, FAULT_UNAVAILABLE, "%s: %s", db->path, what);
    if (db->sql && !sqlite3_get_autocommit(db->sql))
        run(db, "ROLLBACK");
    if (result != SQLITE_CORRUPT && result != SQLITE_NOTADB)
        return BK_OUTCOME_FAILED;
    db->damage = db->fault;
    return BK_OUTCOME_CORRUPT;
}

/* Takes the place of SQLite's automatic checkpoint, which would hide a failed sync. */
static int note_wal_length(void *context, sqlite3 *sql, const char *name, int pages)
{
    (void)sql;
    (void)name;
    ((struct bk_db *)context)->wal_pages = pages;
    return SQLITE_OK;
}

/* Reads the format version, and refuses a file that this program must not write to. */
static enum bk_outcome identify(struct bk_db *db, int *version)
{
    int application = 0;
    int objects = 0;
    int result = query_number(db, "PRAGMA user_version", version);
    if (result == SQLITE_OK && *version > BK_SCHEMA_VERSION) {
        fault_format(&db->fault, FAULT_UNAVAILABLE,
                     "%s has format version %d, newer than the %d that this program reads: "
                     "upgrade the program, or move the file away to start empty",
                     db->path, *version, BK_SCHEMA_VERSION);
        return BK_OUTCOME_FAILED;
    }
    if (result == SQLITE_OK)
        result = query_number(db, "PRAGMA application_id", &application);
    if (result == SQLITE_OK)
        result = query_number(db, "SELECT count(*) FROM sqlite_schema", &objects);
    if (result != SQLITE_OK)
        return conclude(db, result);
    if (*version == 0 ? objects == 0 : *version > 0 && application == BK_SCHEMA_APPLICATION_ID)
        return BK_OUTCOME_OK;
    fault_format(&db->fault, FAULT_UNAVAILABLE,
                 "%s is another program's database: move it away to start empty", db->path);
    return BK_OUTCOME_FAILED;
}

static int configure(struct bk_db *db, int version)
{
    int result = version < BK_SCHEMA_VERSION ? bk_schema_migrate(db->sql, version) : SQLITE_OK;
    if (result == SQLITE_OK)
        result = run(db, "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                         "PRAGMA secure_delete = OFF; PRAGMA temp_store = MEMORY;"
                         "PRAGMA journal_size_limit = 33554432");
    if (result == SQLITE_OK)
        result = sqlite3_prepare_v2(db->sql, "INSERT INTO journal (changes) VALUES (?)", -1,
                                    &db->append, NULL);
    if (result == SQLITE_OK)
        result = bk_tables_init(&db->tables, db->sql);
    sqlite3_wal_hook(db->sql, note_wal_length, db);
    /* From here on, waiting for a backup's reader would hold up acknowledgements. */
    sqlite3_busy_timeout(db->sql, 0);
    return result;
}

static enum bk_outcome attach(struct bk_db *db)
{
    if (!bk_file_claim(db->path, &db->fault))
        return BK_OUTCOME_FAILED;
    int result =
        sqlite3_open_v2(db->path, &db->sql, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
    if (result != SQLITE_OK)
        return conclude(db, result);
    /* Closing must not write to a file that turns out newer or corrupt. */
    sqlite3_db_config(db->sql, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_busy_timeout(db->sql, OPEN_TIMEOUT_MS);
    int version = 0;
    enum bk_outcome outcome = identify(db, &version);
    return outcome == BK_OUTCOME_OK ? conclude(db, configure(db, version)) : outcome;
}

static int read_journal(struct bk_db *db)
{
    sqlite3_stmt *rows;
    int result =
        sqlite3_prepare_v2(db->sql, "SELECT changes FROM journal ORDER BY id", -1, &rows, NULL);
    if (result != SQLITE_OK)
        return result;
    bool sound = true;
    while (sound && sqlite3_step(rows) == SQLITE_ROW)
        sound = bk_overlay_add(&db->overlay, bk_sqlite_bytes(rows, 0));
    db->journaled = db->overlay.log.len;
    result = sqlite3_finalize(rows);
    return sound ? result : SQLITE_CORRUPT;
}

enum bk_outcome bk_db_open(struct bk_db *db, bk_record_fn *visit, void *context)
{
    enum bk_outcome outcome = attach(db);
    if (outcome != BK_OUTCOME_OK)
        return outcome;
    int result = read_journal(db);
    if (result != SQLITE_OK)
        return conclude(db, result);
    struct bk_change *changes = bk_overlay_sorted(&db->overlay);
    result = bk_tables_scan(&db->tables, changes, db->overlay.net_count, visit, context);
    free(changes);
    return conclude(db, result);
}

enum bk_outcome bk_db_replace(struct bk_db *db)
{
    disconnect(db);
    if (!db->aside)
        db->aside = bk_file_set_aside(db->path, &db->fault);
    if (!db->aside || attach(db) != BK_OUTCOME_OK)
        return BK_OUTCOME_FAILED;
    fault_format(&db->fault, FAULT_UNAVAILABLE,
                 "%s; the corrupt file is kept as %s: check the disk, and restore a backup if "
                 "anything is missing",
                 db->damage.message, db->aside);
    free(db->aside);
    db->aside = NULL;
    return BK_OUTCOME_OK;
}

static int append_row(struct bk_db *db, struct bytes changes)
{
    if (!changes.len)
        return SQLITE_OK;
    int result = sqlite3_bind_blob64(db->append, 1, changes.ptr, changes.len, SQLITE_STATIC);
    return result == SQLITE_OK ? bk_sqlite_run(db->append) : result;
}

static int fold(struct bk_db *db)
{
    struct bk_change *changes = bk_overlay_sorted(&db->overlay);
    int result = run(db, "BEGIN IMMEDIATE; DELETE FROM journal");
    if (result == SQLITE_OK)
        result = bk_tables_apply(&db->tables, changes, db->overlay.net_count);
    if (result == SQLITE_OK)
        result = run(db, "COMMIT");
    free(changes);
    if (result == SQLITE_OK)
        bk_overlay_deinit(&db->overlay);
    return result;
}

static int rewrite_journal(struct bk_db *db)
{
    bk_overlay_compact(&db->overlay);
    db->stale = true;
    int result = run(db, "BEGIN IMMEDIATE; DELETE FROM journal");
    if (result == SQLITE_OK)
        result = append_row(db, buf_bytes(&db->overlay.log));
    return result == SQLITE_OK ? run(db, "COMMIT") : result;
}

/* One transaction that brings the file level with the overlay. */
static int flush(struct bk_db *db, bool must_fold)
{
    const struct bk_overlay *overlay = &db->overlay;
    int result;
    if (must_fold || overlay->net_bytes >= FOLD_BYTES || overlay->net_count >= FOLD_CHANGES)
        result = fold(db);
    else if (db->stale || overlay->log.len >= JOURNAL_BYTES)
        result = rewrite_journal(db);
    else
        result = append_row(db, bytes_skip(buf_bytes(&overlay->log), db->journaled));
    if (result == SQLITE_OK) {
        db->journaled = overlay->log.len;
        db->stale = false;
    }
    return result;
}

static int set_durability(struct bk_db *db, enum durability durability)
{
    if (durability == db->durability)
        return SQLITE_OK;
    int result = run(db, durability == DURABILITY_POWER ? "PRAGMA synchronous = FULL"
                                                        : "PRAGMA synchronous = NORMAL");
    if (result == SQLITE_OK)
        db->durability = durability;
    return result;
}

enum bk_outcome bk_db_commit(struct bk_db *db, struct bytes changes, enum durability durability)
{
    if (!bk_overlay_add(&db->overlay, changes))
        return conclude(db, SQLITE_CORRUPT);
    int result = set_durability(db, durability);
    return conclude(db, result == SQLITE_OK ? flush(db, false) : result);
}

/* A checkpoint would sync too, but not while a backup's reader holds it back. */
static int sync_wal(struct bk_db *db)
{
    sqlite3_file *wal = NULL;
    int result = sqlite3_file_control(db->sql, "main", SQLITE_FCNTL_JOURNAL_POINTER, (void *)&wal);
    if (result != SQLITE_OK || !wal->pMethods)
        return result;
    return wal->pMethods->xSync(wal, SQLITE_SYNC_NORMAL);
}

enum bk_outcome bk_db_sync(struct bk_db *db)
{
    return conclude(db, sync_wal(db));
}

static int checkpoint(struct bk_db *db, int mode)
{
    int result = sqlite3_wal_checkpoint_v2(db->sql, "main", mode, NULL, NULL);
    if (result == SQLITE_OK) {
        db->wal_pages = 0;
        db->shrunk = false;
    }
    return result;
}

/* For a checkpoint that can as well happen later. */
static int unless_busy(int result)
{
    return result == SQLITE_BUSY ? SQLITE_OK : result;
}

/* After a failed sync the system may drop the pages and let the next sync succeed, leaving a hole
 * in the WAL that cuts off all that follows. So the WAL is written out afresh, into the file, and
 * started again. That also frees its space on a full disk. */
enum bk_outcome bk_db_recover(struct bk_db *db)
{
    int result = checkpoint(db, SQLITE_CHECKPOINT_TRUNCATE);
    if (result == SQLITE_OK)
        result = flush(db, false);
    return conclude(db, result == SQLITE_OK ? sync_wal(db) : result);
}

enum bk_outcome bk_db_bound_wal(struct bk_db *db)
{
    if (db->wal_pages < WAL_PAGES)
        return BK_OUTCOME_OK;
    return conclude(db, unless_busy(checkpoint(db, SQLITE_CHECKPOINT_PASSIVE)));
}

static int vacuum_step(struct bk_db *db, int spare_pages, bool *more)
{
    int unused = 0;
    int result = query_number(db, "PRAGMA freelist_count", &unused);
    int surplus = unused - spare_pages;
    if (result != SQLITE_OK || surplus <= 0)
        return result;
    char *text = mem_printf("PRAGMA incremental_vacuum(%d)",
                            surplus < VACUUM_STEP_PAGES ? surplus : VACUUM_STEP_PAGES);
    result = run(db, text);
    free(text);
    /* Nothing changes in a file that some tool has rebuilt without auto_vacuum. */
    int left = unused;
    if (result == SQLITE_OK)
        result = query_number(db, "PRAGMA freelist_count", &left);
    db->shrunk |= left < unused;
    *more = left < unused && left > spare_pages;
    return result;
}

enum bk_outcome bk_db_tidy(struct bk_db *db, bool quiet, bool *more)
{
    *more = false;
    int result = db->overlay.log.len ? flush(db, true) : SQLITE_OK;
    if (result == SQLITE_OK)
        result = vacuum_step(db, quiet ? 0 : SPARE_PAGES, more);
    if (result != SQLITE_OK || *more)
        return conclude(db, result);
    if (quiet && (db->shrunk || db->wal_pages >= QUIET_WAL_PAGES))
        result = checkpoint(db, SQLITE_CHECKPOINT_TRUNCATE);
    else if (db->shrunk)
        result = checkpoint(db, SQLITE_CHECKPOINT_PASSIVE);
    if (quiet)
        sqlite3_db_release_memory(db->sql);
    return conclude(db, unless_busy(result));
}

enum bk_outcome bk_db_settle(struct bk_db *db)
{
    enum bk_outcome outcome = bk_db_sync(db);
    if (outcome != BK_OUTCOME_OK)
        return outcome;
    /* All is safe already, so the rest is free to fail. */
    if (!db->overlay.log.len || conclude(db, flush(db, true)) == BK_OUTCOME_OK)
        sqlite3_db_config(db->sql, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    return BK_OUTCOME_OK;
}
