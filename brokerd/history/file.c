#include "brokerd/history/file.h"

#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

#include "brokerd/history/tail.h"
#include "common/base/mem.h"
#include "common/platform/file.h"

enum {
    PAGE_BYTES = 4096,
    ROW_BYTES = 48, /* what a message takes besides its texts, roughly */
    MAX_TAIL_MESSAGES = 16384,
    MAX_TAIL_BYTES = 8 << 20,
    BUSY_TIMEOUT_MS = 200,
};

static const char *const side_files[] = { "-wal", "-shm", "-journal" };

static const char schema[] =
    "BEGIN;"
    "CREATE TABLE topics (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);"
    "CREATE TABLE messages (key INTEGER PRIMARY KEY, topic INTEGER NOT NULL, id INTEGER NOT NULL,"
    " qos INTEGER NOT NULL, retain INTEGER NOT NULL, client_id TEXT NOT NULL,"
    " username TEXT NOT NULL, properties BLOB NOT NULL, payload BLOB NOT NULL);"
    "CREATE TABLE by_topic (topic INTEGER, key INTEGER, PRIMARY KEY (topic, key)) WITHOUT ROWID;"
    "CREATE TABLE summaries (topic INTEGER, level INTEGER, first_key INTEGER,"
    " last_key INTEGER NOT NULL, previous_key INTEGER NOT NULL, figures BLOB NOT NULL,"
    " PRIMARY KEY (topic, level, first_key)) WITHOUT ROWID;"
    "CREATE TABLE blocks (last_key INTEGER PRIMARY KEY, first_key INTEGER NOT NULL,"
    " partial INTEGER NOT NULL);"
    "CREATE TABLE columns (id INTEGER PRIMARY KEY, block INTEGER NOT NULL, field BLOB NOT NULL,"
    " readings BLOB NOT NULL);"
    "CREATE INDEX by_block ON columns (block);"
    "CREATE TABLE indexed (key INTEGER NOT NULL);"
    "INSERT INTO indexed VALUES (0);"
    "PRAGMA user_version = 1;"
    "COMMIT";
_Static_assert(HISTORY_FORMAT == 1, "the schema names its format");

enum statement { FIND_MESSAGE, FIND_TOPIC, PUT_TOPIC, PUT_MESSAGE, LIST_TOPICS, STATEMENT_COUNT };

static const char *const texts[STATEMENT_COUNT] = {
    [FIND_MESSAGE] = "SELECT 1 FROM messages WHERE key >= ?1 AND key < ?2 AND id = ?3",
    [FIND_TOPIC] = "SELECT id FROM topics WHERE name = ?1",
    [PUT_TOPIC] = "INSERT INTO topics (name) VALUES (?1)",
    [PUT_MESSAGE] = "INSERT INTO messages VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)",
    [LIST_TOPICS] = "SELECT name FROM topics",
};

struct bk_history_connection {
    sqlite3 *db;
    sqlite3_stmt *statements[STATEMENT_COUNT];
    bool blank; /* it has no tables yet */
    bool unsynced;
    uint64_t uncommitted;
    int64_t tail_messages;
    uint64_t tail_bytes;
};

void bk_history_file_init(struct bk_history_file *file, const char *directory,
                          struct history_name name)
{
    *file = (struct bk_history_file){ .name = name, .path = history_path(directory, name) };
}

void bk_history_file_close(struct bk_history_file *file)
{
    struct bk_history_connection *c = file->connection;
    if (!c)
        return;
    for (size_t i = 0; i < STATEMENT_COUNT; i++)
        sqlite3_finalize(c->statements[i]);
    sqlite3_close(c->db);
    free(c);
    file->connection = NULL;
    file->writing = false;
}

void bk_history_file_deinit(struct bk_history_file *file)
{
    bk_history_file_close(file);
    free(file->path);
}

static bool add_size(struct bk_history_file *file, const char *suffix)
{
    uv_fs_t request;
    char *path = mem_printf("%s%s", file->path, suffix);
    bool there = uv_fs_stat(NULL, &request, path, NULL) == 0;
    if (there)
        file->bytes += request.statbuf.st_size;
    if (there && !*suffix)
        file->changed_ms = (int64_t)request.statbuf.st_mtim.tv_sec * 1000;
    uv_fs_req_cleanup(&request);
    free(path);
    return there;
}

bool bk_history_file_measure(struct bk_history_file *file)
{
    file->bytes = 0;
    for (size_t i = 0; i < ARRAY_LEN(side_files); i++)
        add_size(file, side_files[i]);
    return add_size(file, "");
}

bool bk_history_file_delete(struct bk_history_file *file)
{
    bk_history_file_close(file);
    if (remove(file->path) != 0 && file_exists(file->path))
        return false;
    for (size_t i = 0; i < ARRAY_LEN(side_files); i++) {
        char *path = mem_printf("%s%s", file->path, side_files[i]);
        (void)remove(path); /* most are not there */
        free(path);
    }
    return true;
}

static int execute(const struct bk_history_connection *c, const char *sql)
{
    return sqlite3_exec(c->db, sql, NULL, NULL, NULL);
}

/* Runs a statement, and sets *number from its first row if it has one. */
static int run(sqlite3_stmt *statement, int64_t *number)
{
    if (sqlite3_step(statement) == SQLITE_ROW && number)
        *number = sqlite3_column_int64(statement, 0);
    return sqlite3_reset(statement);
}

static int ask(const struct bk_history_connection *c, const char *sql, int64_t *number)
{
    sqlite3_stmt *statement = NULL;
    int result = sqlite3_prepare_v2(c->db, sql, -1, &statement, NULL);
    if (result == SQLITE_OK)
        result = run(statement, number);
    sqlite3_finalize(statement);
    return result;
}

static int prepare(struct bk_history_connection *c)
{
    int result = SQLITE_OK;
    for (size_t i = 0; i < STATEMENT_COUNT && result == SQLITE_OK; i++)
        result = sqlite3_prepare_v2(c->db, texts[i], -1, &c->statements[i], NULL);
    return result == SQLITE_ERROR ? SQLITE_CORRUPT : result; /* a table is missing */
}

static int connect_to(struct bk_history_file *file, int flags)
{
    if (file->connection)
        return SQLITE_OK;
    struct bk_history_connection *c = file->connection = mem_zalloc(sizeof *c);
    int64_t format = 0;
    int result = sqlite3_open_v2(file->path, &c->db,
                                 SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | flags, NULL);
    if (result != SQLITE_OK)
        return result;
    sqlite3_busy_timeout(c->db, BUSY_TIMEOUT_MS);
    result = ask(c, "PRAGMA user_version", &format);
    c->blank = format == 0;
    if (result != SQLITE_OK || c->blank)
        return result;
    return format == HISTORY_FORMAT ? prepare(c) : SQLITE_NOTADB;
}

/* At synchronous = NORMAL, SQLite syncs the WAL only when it copies that into the file. */
static int sync_wal(struct bk_history_connection *c)
{
    sqlite3_file *wal = NULL;
    int result = sqlite3_file_control(c->db, "main", SQLITE_FCNTL_JOURNAL_POINTER, (void *)&wal);
    if (result == SQLITE_OK && wal && wal->pMethods)
        result = wal->pMethods->xSync(wal, SQLITE_SYNC_NORMAL);
    c->unsynced = result != SQLITE_OK;
    return result;
}

static int count_pages(struct bk_history_file *file)
{
    int64_t pages = 0;
    int result = ask(file->connection, "PRAGMA page_count", &pages);
    file->data_bytes = (uint64_t)pages * PAGE_BYTES;
    return result;
}

int bk_history_file_load(struct bk_history_file *file)
{
    int result = connect_to(file, 0);
    struct bk_history_connection *c = file->connection;
    int64_t first_key = 0;
    if (result != SQLITE_OK || c->blank)
        return result;
    result = ask(c, "SELECT min(key) FROM messages", &first_key);
    if (result == SQLITE_OK)
        result = ask(c, "SELECT max(key) FROM messages", &file->last_key);
    if (result == SQLITE_OK &&
        (first_key < 0 || history_key_ms(file->last_key) > HISTORY_LAST_MS)) {
        file->last_key = 0;
        return SQLITE_CORRUPT;
    }
    if (result == SQLITE_OK)
        result = count_pages(file);
    file->first_ms = history_key_ms(first_key);
    return result == SQLITE_OK ? sync_wal(c) : result;
}

int bk_history_file_holds(struct bk_history_file *file, const struct bk_content *content,
                          bool *held)
{
    int result = connect_to(file, 0);
    if (result != SQLITE_OK || file->connection->blank)
        return result;
    sqlite3_stmt *find = file->connection->statements[FIND_MESSAGE];
    int64_t found = 0;
    sqlite3_bind_int64(find, 1, history_key(content->created_utc_ms));
    sqlite3_bind_int64(find, 2, history_key(content->created_utc_ms + 1));
    sqlite3_bind_int64(find, 3, (int64_t)content->id);
    result = run(find, &found);
    *held = found;
    return result;
}

int bk_history_file_judge(struct bk_history_file *file, const struct history_rules *rules)
{
    int result = connect_to(file, 0);
    uint64_t longest_s = 1;
    sqlite3_stmt *list = file->connection->statements[LIST_TOPICS];
    while (result == SQLITE_OK && list && sqlite3_step(list) == SQLITE_ROW) {
        struct bytes topic = bytes_str((const char *)sqlite3_column_text(list, 0));
        uint64_t keep_s = topic.len ? history_rules_keep_s(rules, topic, file->name.keep_s) : 0;
        longest_s = keep_s > longest_s ? keep_s : longest_s;
    }
    if (result == SQLITE_OK)
        result = sqlite3_reset(list);
    file->keep_s = result == SQLITE_OK ? longest_s : 0;
    return result;
}

int bk_history_file_begin(struct bk_history_file *file, uint64_t wal_bytes)
{
    int result = connect_to(file, SQLITE_OPEN_CREATE);
    struct bk_history_connection *c = file->connection;
    char *setup = mem_printf("PRAGMA page_size = %d; PRAGMA journal_mode = WAL;"
                             "PRAGMA synchronous = NORMAL; PRAGMA temp_store = MEMORY;"
                             "PRAGMA wal_autocheckpoint = %d; PRAGMA journal_size_limit = %d",
                             PAGE_BYTES, (int)(wal_bytes / PAGE_BYTES), (int)wal_bytes);
    if (result == SQLITE_OK)
        result = execute(c, setup);
    free(setup);
    if (result == SQLITE_OK && c->blank) {
        result = execute(c, schema);
        if (result == SQLITE_OK)
            result = prepare(c);
        c->blank = false;
    }
    if (result == SQLITE_OK)
        result = ask(c, "SELECT count(*) FROM messages WHERE key > (SELECT key FROM indexed)",
                     &c->tail_messages);
    file->writing = result == SQLITE_OK;
    return result;
}

/* SQLite takes a null pointer for NULL, whatever the length. */
static void bind_text(sqlite3_stmt *statement, int place, struct bytes text)
{
    sqlite3_bind_text(statement, place, text.len ? (const char *)text.ptr : "", (int)text.len,
                      SQLITE_STATIC);
}

static void bind_blob(sqlite3_stmt *statement, int place, struct bytes blob)
{
    sqlite3_bind_blob(statement, place, blob.len ? (const char *)blob.ptr : "", (int)blob.len,
                      SQLITE_STATIC);
}

static int find_topic(struct bk_history_connection *c, struct bytes topic, int64_t *id)
{
    bind_text(c->statements[FIND_TOPIC], 1, topic);
    int result = run(c->statements[FIND_TOPIC], id);
    if (result != SQLITE_OK || *id)
        return result;
    bind_text(c->statements[PUT_TOPIC], 1, topic);
    result = run(c->statements[PUT_TOPIC], NULL);
    *id = sqlite3_last_insert_rowid(c->db);
    return result;
}

int bk_history_file_append(struct bk_history_file *file, const struct bk_content *content)
{
    struct bk_history_connection *c = file->connection;
    int64_t topic = 0;
    int result = c->uncommitted ? SQLITE_OK : execute(c, "BEGIN IMMEDIATE");
    if (result == SQLITE_OK)
        result = find_topic(c, content->topic, &topic);
    if (result != SQLITE_OK)
        return result;

    int64_t key = history_key(content->created_utc_ms);
    file->last_key = key > file->last_key ? key : file->last_key + 1;
    file->first_ms = file->first_ms ? file->first_ms : content->created_utc_ms;
    size_t size = ROW_BYTES + content->sender.len + content->sender_name.len +
                  content->properties.len + content->payload.len;
    file->data_bytes += size;
    c->tail_bytes += size;
    c->tail_messages++;
    c->uncommitted++;

    sqlite3_stmt *put = c->statements[PUT_MESSAGE];
    sqlite3_bind_int64(put, 1, file->last_key);
    sqlite3_bind_int64(put, 2, topic);
    sqlite3_bind_int64(put, 3, (int64_t)content->id);
    sqlite3_bind_int(put, 4, content->qos);
    sqlite3_bind_int(put, 5, content->retain);
    bind_text(put, 6, content->sender);
    bind_text(put, 7, content->sender_name);
    bind_blob(put, 8, content->properties);
    bind_blob(put, 9, content->payload);
    return run(put, NULL);
}

static int commit(struct bk_history_file *file, bool index, uint64_t *stored)
{
    struct bk_history_connection *c = file->connection;
    if (!c->uncommitted && !index)
        return SQLITE_OK;
    int result = c->uncommitted ? SQLITE_OK : execute(c, "BEGIN IMMEDIATE");
    if (result == SQLITE_OK && index) {
        result = bk_history_index_tail(c->db);
        c->tail_messages = 0;
        c->tail_bytes = 0;
    }
    if (result == SQLITE_OK)
        result = execute(c, "COMMIT");
    if (result != SQLITE_OK)
        return result;
    *stored += c->uncommitted;
    c->uncommitted = 0;
    c->unsynced = true;
    /* Somebody may have deleted it, and then nobody would ever read this. */
    return bk_history_file_measure(file) ? count_pages(file) : SQLITE_CANTOPEN;
}

int bk_history_file_commit(struct bk_history_file *file, bool sync, uint64_t *stored)
{
    struct bk_history_connection *c = file->connection;
    int result = commit(
        file, c->tail_messages >= MAX_TAIL_MESSAGES || c->tail_bytes >= MAX_TAIL_BYTES, stored);
    return result == SQLITE_OK && sync && c->unsynced ? sync_wal(c) : result;
}

int bk_history_file_seal(struct bk_history_file *file, uint64_t *stored)
{
    struct bk_history_connection *c = file->connection;
    int result = commit(file, c->tail_messages > 0, stored);
    if (result == SQLITE_OK)
        result = sync_wal(c);
    /* With a reader or a full disk in the way it keeps its WAL, and is just as good. */
    if (result == SQLITE_OK)
        (void)execute(c, "PRAGMA synchronous = FULL; PRAGMA journal_mode = DELETE");
    bk_history_file_close(file);
    bk_history_file_measure(file);
    return result;
}
