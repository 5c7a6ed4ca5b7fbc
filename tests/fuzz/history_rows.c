#include "tests/fuzz/history_rows.h"

#include <stdio.h>

#include "adminsrv/archive/page.h"
#include "adminsrv/archive/series.h"
#include "adminsrv/archive/topics.h"
#include "brokerd/history/file.h"
#include "common/platform/file.h"
#include "tests/fuzz/fuzz.h"

enum {
    INDEXED = 48,
    TAIL = 4,
    START_MS = 1000000,
    POINTS = 2,
    MAX_EDITS = 16,
    MAX_FILE_BYTES = 1 << 20
};

static const struct history_name file_name = { 1, 86400 };
static const struct history_rules no_rules;

static const struct column {
    const char *table;
    const char *key;
    const char *name;
} columns[] = {
    { "topics", "id", "id" },
    { "topics", "id", "name" },
    { "messages", "key", "key" },
    { "messages", "key", "topic" },
    { "messages", "key", "id" },
    { "messages", "key", "qos" },
    { "messages", "key", "client_id" },
    { "messages", "key", "properties" },
    { "messages", "key", "payload" },
    { "by_topic", "key", "topic" },
    { "by_topic", "key", "key" },
    { "summaries", "first_key", "level" },
    { "summaries", "first_key", "first_key" },
    { "summaries", "first_key", "last_key" },
    { "summaries", "first_key", "previous_key" },
    { "summaries", "first_key", "figures" },
    { "blocks", "last_key", "last_key" },
    { "blocks", "last_key", "first_key" },
    { "blocks", "last_key", "partial" },
    { "columns", "id", "block" },
    { "columns", "id", "field" },
    { "columns", "id", "readings" },
    { "indexed", "key", "key" },
};

/* Most are on one topic, so that it has summaries. The rest make enough topics for columns. */
static int append(struct bk_history_file *file, unsigned first, unsigned count)
{
    uint64_t stored = 0;
    int result = bk_history_file_begin(file, MAX_FILE_BYTES);
    for (unsigned i = first; i < first + count && result == SQLITE_OK; i++) {
        char topic[] = { 't', '/', (char)('0' + (i < 6 ? i : 0)), 0 };
        result = bk_history_file_append(
            file, &(struct bk_content){ .topic = bytes_str(topic),
                                        .payload = BYTES("{\"a\":1,\"b\":2.5}"),
                                        .created_utc_ms = START_MS + i,
                                        .id = i + 1 });
    }
    return result == SQLITE_OK ? bk_history_file_commit(file, false, &stored) : result;
}

static void make_intact(struct buf *intact)
{
    struct fault fault;
    struct bk_history_file file;
    uint64_t stored = 0;
    bk_history_file_init(&file, fuzz_scratch(), file_name);
    REQUIRE(append(&file, 0, INDEXED) == SQLITE_OK);
    REQUIRE(bk_history_file_seal(&file, &stored) == SQLITE_OK);
    REQUIRE(append(&file, INDEXED, TAIL) == SQLITE_OK);
    bk_history_file_close(&file);
    REQUIRE(file_read(file.path, MAX_FILE_BYTES, intact, &fault));
    bk_history_file_deinit(&file);
}

static void edit(sqlite3 *db, struct bytes *edits)
{
    enum { NEW_NUMBER, ADDED_NUMBER, NEW_BLOB, NEW_TEXT, WAYS };
    const struct column *column = &FUZZ_ANY(edits, columns);
    size_t row = fuzz_pick(edits, INDEXED + TAIL);
    size_t way = fuzz_pick(edits, WAYS);
    struct bytes value = fuzz_take(edits, fuzz_pick(edits, 64));
    uint64_t number = value.len && value.ptr[0] > INT8_MAX ? UINT64_MAX : 0;
    for (size_t i = 0; i < value.len; i++)
        number = number << 8 | value.ptr[i];

    char *sql = mem_printf("UPDATE %s SET %s = %s%s?1 WHERE %s = (SELECT %s FROM %s LIMIT 1 OFFSET "
                           "?2 %% (SELECT count(*) FROM %s))",
                           column->table, column->name, way == ADDED_NUMBER ? column->name : "",
                           way == ADDED_NUMBER ? " + " : "", column->key, column->key,
                           column->table, column->table);
    sqlite3_stmt *update = NULL;
    REQUIRE(sqlite3_prepare_v2(db, sql, -1, &update, NULL) == SQLITE_OK);
    const char *text = value.len ? (const char *)value.ptr : "";
    if (way == NEW_BLOB)
        sqlite3_bind_blob(update, 1, text, (int)value.len, SQLITE_STATIC);
    else if (way == NEW_TEXT)
        sqlite3_bind_text(update, 1, text, (int)value.len, SQLITE_STATIC);
    else
        sqlite3_bind_int64(update, 1, (int64_t)number);
    sqlite3_bind_int64(update, 2, (int64_t)row);
    (void)sqlite3_step(update); /* a constraint may refuse it */
    sqlite3_finalize(update);
    free(sql);
}

static void write_edited(const char *path, struct bytes intact, struct bytes edits)
{
    sqlite3 *db = NULL;
    FILE *out = fopen(path, "wb");
    REQUIRE(out && fwrite(intact.ptr, intact.len, 1, out) == 1 && fclose(out) == 0);
    REQUIRE(sqlite3_open(path, &db) == SQLITE_OK);
    REQUIRE(sqlite3_exec(db, "PRAGMA synchronous = OFF; BEGIN", NULL, NULL, NULL) == SQLITE_OK);
    for (int i = 0; i < MAX_EDITS && edits.len; i++)
        edit(db, &edits);
    REQUIRE(sqlite3_exec(db, "COMMIT", NULL, NULL, NULL) == SQLITE_OK);
    sqlite3_close(db);
}

/* Unless expected is 0, so many messages must be found. */
static void check_reading(const char *filter, bool newest_first, size_t expected)
{
    struct fault fault;
    const struct adm_archive_query query = { .directory = fuzz_scratch(),
                                             .rules = &no_rules,
                                             .filter = bytes_str(filter),
                                             .from_ms = START_MS,
                                             .to_ms = START_MS + POINTS * INDEXED,
                                             .now_ms = START_MS,
                                             .deadline_ms = INT64_MAX };
    struct adm_archive_page page = { .newest_first = newest_first,
                                     .limit = expected ? expected : 3,
                                     .max_payload = 8 };
    REQUIRE(adm_archive_read_page(&query, &page, &fault));
    fuzz_check_json(page.items);
    REQUIRE(!expected || (json_object_array_length(page.items) == expected && !page.more));
    json_object_put(page.items);

    struct adm_archive_series series = { .field = BYTES("a"),
                                         .step_ms = INDEXED,
                                         .points = mem_zalloc(POINTS * sizeof *series.points) };
    REQUIRE(adm_archive_read_series(&query, &series, &fault));
    REQUIRE(!expected || series.points[0].count + series.points[1].count == expected);
    history_summary_deinit(&series.fields);
    free(series.points);

    struct buf names = { 0 };
    REQUIRE(!strchr(filter, '#') || adm_archive_read_topics(&query, "", 4, &names, &fault));
    for (size_t i = 0; i < BUF_COUNT(&names, char *); i++)
        free(BUF_ITEMS(&names, char *)[i]);
    buf_deinit(&names);
}

void fuzz_history_rows(struct bytes edits)
{
    static struct buf intact;
    if (!intact.len)
        make_intact(&intact);
    struct bk_history_file file;
    uint64_t stored = 0;
    bk_history_file_init(&file, fuzz_scratch(), file_name);
    write_edited(file.path, buf_bytes(&intact), edits);
    check_reading("t/#", true, edits.len ? 0 : INDEXED + TAIL);
    check_reading("t/0", false, edits.len ? 0 : INDEXED + TAIL - 5);

    bool goes_on = bk_history_file_load(&file) == SQLITE_OK &&
                   bk_history_file_judge(&file, &no_rules) == SQLITE_OK &&
                   append(&file, INDEXED + TAIL, 1) == SQLITE_OK &&
                   bk_history_file_seal(&file, &stored) == SQLITE_OK;
    REQUIRE(goes_on || edits.len);
    REQUIRE(bk_history_file_delete(&file));
    bk_history_file_deinit(&file);
}
