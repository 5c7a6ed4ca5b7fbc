#include "adminsrv/archive/reader.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/mqtt/topic.h"
#include "common/platform/file.h"

enum { BUSY_TIMEOUT_MS = 5000, STEPS_PER_LOOK_AT_THE_CLOCK = 10000 };

static int64_t max_of(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static int64_t min_of(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

sqlite3_stmt *adm_archive_prepare(struct adm_archive_file *file, const char *sql)
{
    sqlite3_stmt *statement = NULL;
    if (file->result == SQLITE_OK)
        file->result = sqlite3_prepare_v2(file->db, sql, -1, &statement, NULL);
    *BUF_PUSH(&file->statements, sqlite3_stmt *) = statement;
    return statement;
}

void adm_archive_start(sqlite3_stmt *statement, struct adm_key_range range)
{
    if (!statement)
        return;
    sqlite3_reset(statement);
    sqlite3_bind_int64(statement, 1, range.first);
    sqlite3_bind_int64(statement, 2, range.last);
}

bool adm_archive_step(struct adm_archive_file *file, sqlite3_stmt *statement)
{
    if (file->result != SQLITE_OK)
        return false;
    int result = sqlite3_step(statement);
    if (result != SQLITE_ROW && result != SQLITE_DONE)
        file->result = result;
    return result == SQLITE_ROW;
}

struct bytes adm_archive_bytes(sqlite3_stmt *statement, int column)
{
    const void *start = sqlite3_column_blob(statement, column);
    return bytes_of(start, (size_t)sqlite3_column_bytes(statement, column));
}

static bool holds_text(struct bytes topic, const char *text)
{
    size_t len = strlen(text);
    for (size_t i = 0; i + len <= topic.len; i++) {
        if (sqlite3_strnicmp((const char *)topic.ptr + i, text, (int)len) == 0)
            return true;
    }
    return false;
}

int64_t adm_archive_first_key(const struct adm_archive_file *file, struct bytes topic)
{
    const struct adm_archive_query *query = file->query;
    if (!topic.len || !topic_matches(query->filter, topic) ||
        (query->text && !holds_text(topic, query->text)))
        return INT64_MAX;
    int64_t keep_ms = (int64_t)history_rules_keep_s(query->rules, topic, file->name.keep_s) * 1000;
    return history_key(history_clamp_ms(max_of(query->from_ms, query->now_ms - keep_ms)));
}

/* The topics that begin as the filter does. */
static sqlite3_stmt *candidate_topics(struct adm_archive_file *file)
{
    sqlite3_stmt *topics = adm_archive_prepare(
        file, "SELECT id, name FROM topics WHERE name >= ?1 AND name < ?1 || ?2");
    struct bytes filter = file->query->filter;
    size_t len = 0;
    while (len < filter.len && filter.ptr[len] != '+' && filter.ptr[len] != '#')
        len++;
    bool exact = len == filter.len;
    len -= !exact && len; /* "a/#" matches "a" too */
    if (topics) {
        sqlite3_bind_text(topics, 1, (const char *)filter.ptr, (int)len, SQLITE_STATIC);
        sqlite3_bind_text(topics, 2, exact ? "\x01" : "\xFF", 1, SQLITE_STATIC);
    }
    return topics;
}

void adm_archive_each_topic(struct adm_archive_file *file, struct adm_key_range range,
                            void (*visit)(void *context, int64_t topic, struct adm_key_range range),
                            void *context)
{
    sqlite3_stmt *topics = candidate_topics(file);
    while (range.first <= range.last && adm_archive_step(file, topics)) {
        int64_t first =
            max_of(range.first, adm_archive_first_key(file, adm_archive_bytes(topics, 1)));
        if (first <= range.last)
            visit(context, sqlite3_column_int64(topics, 0),
                  (struct adm_key_range){ first, range.last });
    }
}

static int64_t ask(struct adm_archive_file *file, const char *sql)
{
    sqlite3_stmt *statement = adm_archive_prepare(file, sql);
    return adm_archive_step(file, statement) ? sqlite3_column_int64(statement, 0) : 0;
}

/* Whether the file may hold something that is asked for. */
static bool find_ranges(struct adm_archive_file *file)
{
    const struct adm_archive_query *query = file->query;
    ask(file, "BEGIN");
    int64_t format = ask(file, "PRAGMA user_version");
    if (format && format != HISTORY_FORMAT)
        file->result = SQLITE_NOTADB;
    if (!format) /* it is just being made */
        return false;
    int64_t first = max_of(ask(file, "SELECT min(key) FROM messages"), history_key(query->from_ms));
    int64_t last =
        min_of(ask(file, "SELECT max(key) FROM messages"), history_key(query->to_ms) - 1);
    int64_t indexed = min_of(ask(file, "SELECT key FROM indexed"), last);
    file->indexed = (struct adm_key_range){ first, indexed };
    file->tail = (struct adm_key_range){ max_of(first, indexed + 1), last };
    sqlite3_stmt *topics = first <= last ? candidate_topics(file) : NULL;
    while (topics && adm_archive_step(file, topics)) {
        if (adm_archive_first_key(file, adm_archive_bytes(topics, 1)) <= last)
            return true;
    }
    return false;
}

static int is_overdue(void *file)
{
    return clock_monotonic_ms() > ((struct adm_archive_file *)file)->query->deadline_ms;
}

bool adm_archive_in_time(struct adm_archive_file *file)
{
    if (file->result == SQLITE_OK && is_overdue(file))
        file->result = SQLITE_INTERRUPT;
    return file->result == SQLITE_OK;
}

struct adm_archive_file *adm_archive_open(const struct adm_archive_query *query,
                                          struct history_name name)
{
    struct adm_archive_file *file = mem_alloc(sizeof *file);
    *file = (struct adm_archive_file){ .query = query,
                                       .name = name,
                                       .path = history_path(query->directory, name) };
    file->result =
        sqlite3_open_v2(file->path, &file->db, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, NULL);
    if (file->result == SQLITE_OK) {
        sqlite3_busy_timeout(file->db, BUSY_TIMEOUT_MS);
        sqlite3_progress_handler(file->db, STEPS_PER_LOOK_AT_THE_CLOCK, is_overdue, file);
    }
    if (find_ranges(file) || file->result != SQLITE_OK)
        return file;
    size_t damaged = 0;
    struct fault never;
    adm_archive_close(file, &damaged, &never);
    return NULL;
}

static bool judge(const struct adm_archive_file *file, size_t *damaged, struct fault *fault)
{
    int result = file->result;
    if (result == SQLITE_INTERRUPT)
        return fault_set(fault, FAULT_UNAVAILABLE,
                         "filter: matches too much to answer in time; ask for fewer topics or a "
                         "shorter span");
    if (result == SQLITE_OK || !file_exists(file->path)) /* it may have expired meanwhile */
        return true;
    if (result != SQLITE_CORRUPT && result != SQLITE_NOTADB && result != SQLITE_ERROR)
        return fault_set(fault, FAULT_UNAVAILABLE, "cannot read %s: %s", file->path,
                         sqlite3_errstr(result));
    ++*damaged;
    return true;
}

bool adm_archive_close(struct adm_archive_file *file, size_t *damaged, struct fault *fault)
{
    bool ok = judge(file, damaged, fault);
    for (size_t i = 0; i < BUF_COUNT(&file->statements, sqlite3_stmt *); i++)
        sqlite3_finalize(BUF_ITEMS(&file->statements, sqlite3_stmt *)[i]);
    sqlite3_close(file->db);
    buf_deinit(&file->statements);
    free(file->path);
    free(file);
    return ok;
}
