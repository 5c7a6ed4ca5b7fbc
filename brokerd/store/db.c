/* Most records live for a millisecond, and a row for each would cost more than all the rest of
 * the broker. So a commit appends its encoded changes to the journal table as one row, and the
 * overlay works out their net effect. A long journal is rewritten as that net effect; a large net
 * effect is folded into the record tables. At every commit, the tables plus the journal are the
 * whole state. */
#include "brokerd/store/db.h"

#include <stdlib.h>
#include <uv.h>

#include "brokerd/store/checksum.h"
#include "brokerd/store/file.h"
#include "brokerd/store/lookup.h"
#include "brokerd/store/salvage.h"
#include "brokerd/store/schema.h"
#include "common/base/mem.h"
#include "common/platform/file.h"

enum {
    JOURNAL_BYTES = 6 << 20,
    /* Above what a busy broker has in flight, yet folded in a few tens of milliseconds. */
    FOLD_BYTES = 3 << 20,
    FOLD_CHANGES = 40000,
    WAL_PAGES = (24 << 20) / BK_SCHEMA_PAGE_SIZE,
    QUIET_PAGES = (1 << 20) / BK_SCHEMA_PAGE_SIZE,
    SPARE_PAGES = 2 * JOURNAL_BYTES / BK_SCHEMA_PAGE_SIZE,
    VACUUM_STEP_PAGES = (4 << 20) / BK_SCHEMA_PAGE_SIZE,
    OPEN_TIMEOUT_MS = 5000,
    MAX_FAILED_READS = 4,
};

struct bk_db {
    char *path;
    char *aside; /* where a corrupt file went, until that has been told */
    /* The corrupt file is still in place, and the overlay holds all that was left of it. */
    bool salvaged;
    struct bk_overlay overlay;
    struct bk_unchecked unchecked;
    size_t journaled; /* how much of the overlay's log the journal table holds */
    bool stale;       /* the journal table holds a log that has been compacted since */
    bool lacks_room;  /* the last failure may be that of a full disk */
    int failed_reads; /* rounds in a row */
    struct fault damage;
    struct fault fault;

    sqlite3 *sql;
    int version;
    sqlite3_stmt *append; /* NULL until the file is ready to be written */
    struct bk_tables tables;
    struct buf checksums;
    bool synced; /* nothing has been committed since the last sync */
    int wal_pages;
    int freed_pages;  /* by which the file gets shorter at the next checkpoint */
    int unused_pages; /* after the last tidying */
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
    buf_deinit(&db->checksums);
    db->append = NULL;
    db->sql = NULL;
    db->synced = false;
    db->version = db->wal_pages = db->freed_pages = db->unused_pages = 0;
}

static void forget_records(struct bk_db *db)
{
    bk_overlay_deinit(&db->overlay);
    db->unchecked = (struct bk_unchecked){ 0 };
    db->journaled = 0;
    db->stale = db->salvaged = false;
}

void bk_db_free(struct bk_db *db)
{
    disconnect(db);
    forget_records(db);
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
static enum bk_db_result conclude(struct bk_db *db, int result)
{
    if (result == SQLITE_OK)
        return BK_DB_OK;
    db->lacks_room = result == SQLITE_FULL || result == SQLITE_IOERR;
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
        return BK_DB_FAILED;
    db->damage = db->fault;
    return BK_DB_CORRUPT;
}

/* Takes the place of SQLite's automatic checkpoint, which would hide a failed sync. */
static int note_wal_length(void *context, sqlite3 *sql, const char *name, int pages)
{
    (void)sql;
    (void)name;
    struct bk_db *db = context;
    db->wal_pages = pages;
    db->synced = false;
    return SQLITE_OK;
}

/* Reads the format version, and refuses a file that this program must not write to. */
static enum bk_db_result identify(struct bk_db *db, int *version)
{
    int application = 0;
    int objects = 0;
    int result = query_number(db, "PRAGMA user_version", version);
    if (result == SQLITE_OK && *version > BK_SCHEMA_VERSION) {
        fault_format(&db->fault, FAULT_UNAVAILABLE,
                     "%s has format version %d, newer than the %d that this program reads: "
                     "upgrade the program, or move the file away to start empty",
                     db->path, *version, BK_SCHEMA_VERSION);
        return BK_DB_FAILED;
    }
    if (result == SQLITE_OK)
        result = query_number(db, "PRAGMA application_id", &application);
    if (result == SQLITE_OK)
        result = query_number(db, "SELECT count(*) FROM sqlite_schema", &objects);
    if (result != SQLITE_OK)
        return conclude(db, result);
    if (*version == 0 ? objects == 0 : *version > 0 && application == BK_SCHEMA_APPLICATION_ID)
        return BK_DB_OK;
    fault_format(&db->fault, FAULT_UNAVAILABLE,
                 "%s is another program's database: move it away to start empty", db->path);
    return BK_DB_FAILED;
}

static int configure(struct bk_db *db, int version)
{
    int result = version < BK_SCHEMA_VERSION ? bk_schema_migrate(db->sql, version) : SQLITE_OK;
    if (result == SQLITE_OK)
        result = run(db, "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                         "PRAGMA secure_delete = OFF; PRAGMA temp_store = MEMORY;"
                         "PRAGMA journal_size_limit = 33554432");
    if (result == SQLITE_OK)
        result =
            sqlite3_prepare_v2(db->sql, "INSERT INTO journal (changes, checksums) VALUES (?, ?)",
                               -1, &db->append, NULL);
    if (result == SQLITE_OK)
        result = bk_tables_init(&db->tables, db->sql);
    sqlite3_wal_hook(db->sql, note_wal_length, db);
    /* From here on, waiting for a backup's reader would hold up acknowledgements. */
    sqlite3_busy_timeout(db->sql, 0);
    return result;
}

/* setup is SQL to run before the file is first read. */
static enum bk_db_result connect_to(struct bk_db *db, const char *name, int flags,
                                    const char *setup)
{
    disconnect(db);
    db->lacks_room = false;
    int result = sqlite3_open_v2(name, &db->sql, flags | SQLITE_OPEN_NOMUTEX, NULL);
    if (result != SQLITE_OK)
        return conclude(db, result);
    /* Closing must not write to a file that turns out newer or corrupt. */
    sqlite3_db_config(db->sql, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_busy_timeout(db->sql, OPEN_TIMEOUT_MS);
    result = run(db, setup);
    return result == SQLITE_OK ? identify(db, &db->version) : conclude(db, result);
}

static enum bk_db_result attach(struct bk_db *db, const char *setup)
{
    disconnect(db);
    db->lacks_room = false;
    if (!bk_file_adopt_draft(db->path, &db->fault) || !bk_file_claim(db->path, &db->fault))
        return BK_DB_FAILED;
    return connect_to(db, db->path, SQLITE_OPEN_READWRITE, setup);
}

static enum bk_db_result make_writable(struct bk_db *db)
{
    enum bk_db_result outcome = db->sql ? BK_DB_OK : attach(db, "");
    if (outcome == BK_DB_OK)
        outcome = conclude(db, configure(db, db->version));
    if (outcome != BK_DB_OK)
        disconnect(db);
    return outcome;
}

bool bk_db_is_writable(const struct bk_db *db)
{
    return db->append;
}

static int read_journal(struct bk_db *db)
{
    const char *text = db->version > 1 ? "SELECT changes, checksums FROM journal ORDER BY id"
                                       : "SELECT changes, NULL FROM journal ORDER BY id";
    sqlite3_stmt *rows;
    int result = sqlite3_prepare_v2(db->sql, text, -1, &rows, NULL);
    if (result != SQLITE_OK)
        return result;
    bool sound = true;
    struct buf changes = { 0 };
    while (sound && sqlite3_step(rows) == SQLITE_ROW) {
        changes.len = 0;
        sound = !bk_checksum_filter(bk_sqlite_bytes(rows, 0), bk_sqlite_bytes(rows, 1), &changes) &&
                bk_overlay_add(&db->overlay, buf_bytes(&changes));
    }
    buf_deinit(&changes);
    db->journaled = db->overlay.log.len;
    result = sqlite3_finalize(rows);
    return sound ? result : SQLITE_CORRUPT;
}

static int load(struct bk_db *db, bool with_chunks, bk_record_fn *visit, void *context)
{
    int result = db->version ? read_journal(db) : SQLITE_OK;
    if (result != SQLITE_OK)
        return result;
    struct bk_change *changes = bk_overlay_sorted(&db->overlay);
    result = bk_tables_scan(db->sql, db->version, changes, db->overlay.net_count, with_chunks,
                            visit, context, &db->unchecked);
    free(changes);
    return result;
}

enum bk_db_result bk_db_open(struct bk_db *db, bk_record_fn *visit, void *context)
{
    if (db->salvaged)
        return conclude(db, load(db, false, visit, context));
    enum bk_db_result outcome = attach(db, "");
    /* Even to read, SQLite makes a file for the WAL's index, unless it has the database to itself.
     * That would lock backups out, so such a connection serves only for loading. */
    bool exclusive = outcome == BK_DB_FAILED && db->lacks_room;
    if (exclusive)
        outcome = attach(db, "PRAGMA locking_mode = EXCLUSIVE");
    if (outcome == BK_DB_OK)
        outcome = conclude(db, load(db, false, visit, context));
    if (outcome != BK_DB_OK)
        return outcome;
    if (exclusive)
        disconnect(db);
    outcome = make_writable(db);
    return outcome == BK_DB_FAILED && db->lacks_room ? BK_DB_OK : outcome;
}

void bk_db_salvage(struct bk_db *db)
{
    disconnect(db);
    forget_records(db);
    struct bk_salvage salvage = bk_salvage_read(db->path, &db->overlay);
    db->salvaged = true;
    char *counts = bk_salvage_describe(&salvage);
    fault_format(&db->fault, FAULT_UNAVAILABLE, "%s; %s", db->damage.message, counts);
    db->damage = db->fault;
    free(counts);
}

static bool write_draft(struct bk_db *db)
{
    char *draft = bk_file_new_draft(db->path, &db->fault);
    bool written =
        draft && conclude(db, bk_salvage_write(db->path, draft,
                                               db->salvaged ? &db->overlay : NULL)) == BK_DB_OK;
    if (!written)
        bk_file_discard_draft(db->path);
    free(draft);
    return written;
}

/* The corrupt file stays until its successor is complete, so a crash in between loses no more. */
static bool set_aside(struct bk_db *db)
{
    disconnect(db);
    if (!db->aside && write_draft(db))
        db->aside = bk_file_set_aside(db->path, &db->fault);
    if (db->aside && db->salvaged) {
        forget_records(db);
    } else if (db->aside) { /* the new file has the tables, and the overlay still applies to them */
        db->unchecked = (struct bk_unchecked){ 0 };
        db->stale = true;
    }
    return db->aside;
}

static void tell_of_damage(struct bk_db *db)
{
    fault_format(&db->fault, FAULT_UNAVAILABLE,
                 "%s; the corrupt file %s %s: check the disk, and restore a backup if anything is "
                 "missing",
                 db->damage.message, db->aside ? "is kept as" : "will be set aside",
                 db->aside ? db->aside : "once the disk can be written");
    free(db->aside);
    db->aside = NULL;
}

void bk_db_replace_salvaged(struct bk_db *db)
{
    set_aside(db);
    tell_of_damage(db);
}

static enum bk_db_result resume(struct bk_db *db);

enum bk_db_result bk_db_replace(struct bk_db *db)
{
    if (!set_aside(db) || resume(db) != BK_DB_OK)
        return BK_DB_FAILED;
    db->failed_reads = 0;
    tell_of_damage(db);
    return BK_DB_OK;
}

static void ignore_record(void *context, const struct bk_record *record)
{
    (void)context;
    (void)record;
}

enum bk_db_result bk_db_check(struct bk_db *db)
{
    if (!file_exists(db->path))
        return BK_DB_OK;
    if (!bk_file_check(db->path, &db->fault))
        return BK_DB_FAILED;
    char *uri = file_sqlite_reading_uri(db->path);
    /* One transaction, since brokerd may be writing. */
    enum bk_db_result outcome =
        connect_to(db, uri, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, "BEGIN");
    free(uri);
    if (outcome != BK_DB_OK)
        return outcome;
    int sound = 0;
    int result = load(db, true, ignore_record, NULL);
    if (result == SQLITE_OK)
        result = query_number(db, "SELECT quick_check = 'ok' FROM pragma_quick_check", &sound);
    return conclude(db, result == SQLITE_OK && !sound ? SQLITE_CORRUPT : result);
}

static int append_row(struct bk_db *db, struct bytes changes)
{
    if (!changes.len)
        return SQLITE_OK;
    db->checksums.len = 0;
    bk_checksum_changes(changes, &db->checksums);
    int result = sqlite3_bind_blob64(db->append, 1, changes.ptr, changes.len, SQLITE_STATIC);
    if (result == SQLITE_OK)
        result =
            sqlite3_bind_blob64(db->append, 2, db->checksums.ptr, db->checksums.len, SQLITE_STATIC);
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

/* A checkpoint would sync too, but not while a backup's reader holds it back. */
static int sync_wal(struct bk_db *db)
{
    sqlite3_file *wal = NULL;
    int result = sqlite3_file_control(db->sql, "main", SQLITE_FCNTL_JOURNAL_POINTER, (void *)&wal);
    if (result == SQLITE_OK && wal->pMethods && !db->synced)
        result = wal->pMethods->xSync(wal, SQLITE_SYNC_NORMAL);
    db->synced = result == SQLITE_OK;
    return result;
}

enum bk_db_result bk_db_commit(struct bk_db *db, struct bytes changes, enum durability durability)
{
    if (!bk_overlay_add(&db->overlay, changes))
        return conclude(db, SQLITE_CORRUPT);
    int result = flush(db, false);
    if (result == SQLITE_OK && durability == DURABILITY_POWER)
        result = sync_wal(db);
    return conclude(db, result);
}

enum bk_db_result bk_db_sync(struct bk_db *db)
{
    return conclude(db, sync_wal(db));
}

static int checkpoint(struct bk_db *db, int mode)
{
    int result = sqlite3_wal_checkpoint_v2(db->sql, "main", mode, NULL, NULL);
    if (result == SQLITE_OK) {
        db->wal_pages = 0;
        db->freed_pages = 0;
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
static enum bk_db_result resume(struct bk_db *db)
{
    enum bk_db_result outcome = db->append ? BK_DB_OK : make_writable(db);
    if (outcome != BK_DB_OK)
        return outcome;
    db->synced = false;
    /* A connection that has just turned to WAL mode opens the WAL with its first read. */
    int result = run(db, "PRAGMA user_version");
    if (result == SQLITE_OK)
        result = checkpoint(db, SQLITE_CHECKPOINT_TRUNCATE);
    if (result == SQLITE_OK)
        result = flush(db, false);
    return conclude(db, result == SQLITE_OK ? sync_wal(db) : result);
}

enum bk_db_result bk_db_recover(struct bk_db *db)
{
    if (db->salvaged && !set_aside(db))
        return BK_DB_FAILED;
    free(db->aside);
    db->aside = NULL;
    return resume(db);
}

enum bk_db_result bk_db_read(struct bk_db *db, bool complete, struct bk_reads *reads)
{
    /* A full disk has left it without a connection; see bk_db_open(). */
    bool borrows = !db->sql && !db->salvaged;
    enum bk_db_result outcome = borrows ? attach(db, "PRAGMA locking_mode = EXCLUSIVE") : BK_DB_OK;
    int version = db->append ? BK_SCHEMA_VERSION : db->version;
    int result = outcome == BK_DB_OK ? bk_lookup(db->sql, version, &db->overlay, complete, reads)
                                     : SQLITE_OK;
    /* A disk that takes writes, and goes on refusing to give a page back, has lost that page. */
    db->failed_reads = result == SQLITE_OK ? 0 : db->failed_reads + complete;
    if (outcome == BK_DB_OK)
        outcome = conclude(db, db->failed_reads > MAX_FAILED_READS ? SQLITE_CORRUPT : result);
    if (borrows)
        disconnect(db);
    return outcome;
}

uint64_t bk_db_room_bytes(const struct bk_db *db)
{
    uv_fs_t request;
    uint64_t room = 0;
    if (uv_fs_statfs(NULL, &request, db->path, NULL) == 0) {
        const uv_statfs_t *disk = request.ptr;
        room = disk->f_bavail * disk->f_bsize + 1;
    }
    uv_fs_req_cleanup(&request);
    if (room && uv_fs_stat(NULL, &request, db->path, NULL) == 0)
        room += request.statbuf.st_size;
    uv_fs_req_cleanup(&request);
    return room;
}

enum bk_db_result bk_db_bound_wal(struct bk_db *db)
{
    if (db->wal_pages < WAL_PAGES)
        return BK_DB_OK;
    return conclude(db, unless_busy(checkpoint(db, SQLITE_CHECKPOINT_PASSIVE)));
}

static int vacuum_step(struct bk_db *db, bool quiet, bool *more)
{
    int unused = 0;
    int result = query_number(db, "PRAGMA freelist_count", &unused);
    int spare_pages = quiet ? 0 : SPARE_PAGES;
    int surplus = unused - spare_pages;
    /* A backlog drains from the front, so this would move all the rest of it, just before it goes.
     */
    bool drains = !quiet && unused - db->unused_pages > SPARE_PAGES;
    db->unused_pages = unused;
    if (result != SQLITE_OK || surplus <= 0 || drains)
        return result;
    char *text = mem_printf("PRAGMA incremental_vacuum(%d)",
                            surplus < VACUUM_STEP_PAGES ? surplus : VACUUM_STEP_PAGES);
    result = run(db, text);
    free(text);
    /* Nothing changes in a file that some tool has rebuilt without auto_vacuum. */
    int left = unused;
    if (result == SQLITE_OK)
        result = query_number(db, "PRAGMA freelist_count", &left);
    db->freed_pages += unused - left;
    db->unused_pages = left;
    *more = left < unused && left > spare_pages;
    return result;
}

static int checksum_step(struct bk_db *db, bool *more)
{
    struct bk_unchecked left = db->unchecked;
    int result = run(db, "BEGIN IMMEDIATE");
    if (result == SQLITE_OK)
        result = bk_tables_add_checksums(&db->tables, &left);
    if (result == SQLITE_OK)
        result = run(db, "COMMIT");
    if (result == SQLITE_OK)
        db->unchecked = left;
    *more = true;
    return result;
}

enum bk_db_result bk_db_tidy(struct bk_db *db, bool quiet, bool *more)
{
    *more = false;
    int result = db->overlay.log.len ? flush(db, true) : SQLITE_OK;
    if (result == SQLITE_OK)
        result = bk_tables_all_checked(&db->unchecked) ? vacuum_step(db, quiet, more)
                                                       : checksum_step(db, more);
    if (result != SQLITE_OK || *more)
        return conclude(db, result);
    /* A checkpoint costs three syncs, which a few pages are not worth. */
    bool shrunk = db->freed_pages >= QUIET_PAGES;
    if (quiet && (shrunk || db->wal_pages >= QUIET_PAGES))
        result = checkpoint(db, SQLITE_CHECKPOINT_TRUNCATE);
    else if (shrunk)
        result = checkpoint(db, SQLITE_CHECKPOINT_PASSIVE);
    if (quiet)
        sqlite3_db_release_memory(db->sql);
    return conclude(db, unless_busy(result));
}

enum bk_db_result bk_db_settle(struct bk_db *db)
{
    enum bk_db_result outcome = bk_db_sync(db);
    if (outcome != BK_DB_OK)
        return outcome;
    /* All is safe already, so the rest is free to fail. */
    if (!db->overlay.log.len || conclude(db, flush(db, true)) == BK_DB_OK)
        sqlite3_db_config(db->sql, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    return BK_DB_OK;
}
