#include "brokerd/history/tail.h"

#include <stdlib.h>

#include "common/base/mem.h"
#include "common/history/column.h"
#include "common/history/files.h"
#include "common/history/summary.h"

/* A run with less than this share of its full length saves a chart too little to be stored. */
enum { SHORTEST_RUN_DIVISOR = 4 };

enum statement {
    READ_TAIL,
    READ_PAYLOAD,
    PUT_ENTRY,
    PUT_SUMMARY,
    PUT_BLOCK,
    PUT_COLUMN,
    END_TAIL,
    STATEMENT_COUNT
};

static const char *const texts[STATEMENT_COUNT] = {
    [READ_TAIL] =
        "SELECT topic, key FROM messages WHERE key > (SELECT key FROM indexed) ORDER BY key",
    [READ_PAYLOAD] = "SELECT payload FROM messages WHERE key = ?1 AND length(payload) <= ?2",
    [PUT_ENTRY] = "INSERT INTO by_topic VALUES (?1, ?2)",
    [PUT_SUMMARY] = "INSERT INTO summaries VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
    [PUT_BLOCK] = "INSERT INTO blocks VALUES (?1, ?2, ?3)",
    [PUT_COLUMN] = "INSERT INTO columns (block, field, readings) VALUES (?1, ?2, ?3)",
    [END_TAIL] = "UPDATE indexed SET key = (SELECT coalesce(max(key), 0) FROM messages)",
};

struct entry {
    int64_t topic;
    int64_t key;
};

struct indexing {
    sqlite3_stmt *statements[STATEMENT_COUNT];
    int result; /* the first failure, after which nothing more is done */
    struct history_summary summaries[HISTORY_LEVELS];
    struct buf encoded;
    struct entry entry;            /* whose numbers are being added */
    struct history_summary fields; /* gives each its place among the columns */
    struct history_column columns[HISTORY_MAX_FIELDS];
};

/* True while there is a row; otherwise the statement is ready for its next use. */
static bool step(struct indexing *indexing, sqlite3_stmt *statement)
{
    if (indexing->result == SQLITE_OK && sqlite3_step(statement) == SQLITE_ROW)
        return true;
    if (indexing->result == SQLITE_OK)
        indexing->result = sqlite3_reset(statement);
    return false;
}

static void add_number(void *context, struct bytes field, const struct history_figures *figures)
{
    struct indexing *indexing = context;
    for (size_t level = 0; level < HISTORY_LEVELS; level++)
        history_summary_add(&indexing->summaries[level], field, figures);
    size_t place = history_summary_find(&indexing->fields, field);
    if (place == SIZE_MAX) {
        history_summary_add(&indexing->fields, field, figures);
        place = history_summary_find(&indexing->fields, field);
    }
    struct entry entry = indexing->entry;
    if (place != SIZE_MAX)
        history_column_add(
            &indexing->columns[place],
            (struct history_reading){ entry.topic, history_key_ms(entry.key), figures->mean });
}

static void add_numbers(struct indexing *indexing, struct entry entry)
{
    indexing->entry = entry;
    sqlite3_stmt *read = indexing->statements[READ_PAYLOAD];
    sqlite3_bind_int64(read, 1, entry.key);
    sqlite3_bind_int(read, 2, HISTORY_MAX_PARSED_BYTES);
    while (step(indexing, read)) {
        const void *payload = sqlite3_column_blob(read, 0);
        history_numbers(bytes_of(payload, (size_t)sqlite3_column_bytes(read, 0)), add_number,
                        indexing);
    }
}

static void put_summary(struct indexing *indexing, int level, const struct entry *entries,
                        size_t first, size_t last)
{
    sqlite3_stmt *put = indexing->statements[PUT_SUMMARY];
    indexing->encoded.len = 0;
    history_summary_encode(&indexing->summaries[level - 1], &indexing->encoded);
    sqlite3_bind_int64(put, 1, entries->topic);
    sqlite3_bind_int(put, 2, level);
    sqlite3_bind_int64(put, 3, entries[first].key);
    sqlite3_bind_int64(put, 4, entries[last].key);
    sqlite3_bind_int64(put, 5, first ? entries[first - 1].key : 0);
    sqlite3_bind_blob64(put, 6, indexing->encoded.ptr, indexing->encoded.len, SQLITE_STATIC);
    step(indexing, put);
}

/* entries are those of one topic. */
static void summarize(struct indexing *indexing, const struct entry *entries, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        add_numbers(indexing, entries[i]);
        size_t full = HISTORY_RUN_FACTOR;
        for (int level = 1; level <= HISTORY_LEVELS; level++, full *= HISTORY_RUN_FACTOR) {
            size_t length = i % full + 1;
            if (length < full && i + 1 < count)
                break;
            if (length >= full / SHORTEST_RUN_DIVISOR)
                put_summary(indexing, level, entries, i + 1 - length, i);
            history_summary_deinit(&indexing->summaries[level - 1]);
        }
    }
}

/* A history_number_fn, for the fields of a block. */
static void put_column(void *context, struct bytes field, const struct history_figures *figures)
{
    (void)figures;
    struct indexing *indexing = context;
    sqlite3_stmt *put = indexing->statements[PUT_COLUMN];
    struct buf *readings =
        &indexing->columns[history_summary_find(&indexing->fields, field)].encoded;
    sqlite3_bind_blob64(put, 2, field.ptr, field.len, SQLITE_STATIC);
    sqlite3_bind_blob64(put, 3, readings->ptr, readings->len, SQLITE_STATIC);
    step(indexing, put);
    buf_deinit(readings);
}

static void put_block(struct indexing *indexing, int64_t first_key, int64_t last_key)
{
    sqlite3_stmt *put = indexing->statements[PUT_BLOCK];
    sqlite3_bind_int64(put, 1, last_key);
    sqlite3_bind_int64(put, 2, first_key);
    sqlite3_bind_int(put, 3, indexing->fields.partial);
    step(indexing, put);
    sqlite3_bind_int64(indexing->statements[PUT_COLUMN], 1, last_key);
    history_summary_each(&indexing->fields, put_column, indexing);
    history_summary_deinit(&indexing->fields);
}

static int by_topic_and_key(const void *a, const void *b)
{
    const struct entry *first = a;
    const struct entry *second = b;
    if (first->topic != second->topic)
        return first->topic < second->topic ? -1 : 1;
    return (first->key > second->key) - (first->key < second->key);
}

static void index_entries(struct indexing *indexing, struct entry *entries, size_t count)
{
    sqlite3_stmt *put = indexing->statements[PUT_ENTRY];
    int64_t first_key = entries[0].key;
    int64_t last_key = entries[count - 1].key;
    qsort(entries, count, sizeof *entries, by_topic_and_key);
    for (size_t i = 0, first = 0; i < count; i++) {
        sqlite3_bind_int64(put, 1, entries[i].topic);
        sqlite3_bind_int64(put, 2, entries[i].key);
        step(indexing, put);
        if (i + 1 == count || entries[i + 1].topic != entries[i].topic) {
            summarize(indexing, entries + first, i + 1 - first);
            first = i + 1;
        }
    }
    put_block(indexing, first_key, last_key);
    step(indexing, indexing->statements[END_TAIL]);
}

int bk_history_index_tail(sqlite3 *db)
{
    struct indexing indexing = { .result = SQLITE_OK };
    for (size_t i = 0; i < STATEMENT_COUNT && indexing.result == SQLITE_OK; i++)
        indexing.result = sqlite3_prepare_v2(db, texts[i], -1, &indexing.statements[i], NULL);

    struct buf entries = { 0 };
    sqlite3_stmt *read = indexing.statements[READ_TAIL];
    while (step(&indexing, read))
        *BUF_PUSH(&entries, struct entry) =
            (struct entry){ sqlite3_column_int64(read, 0), sqlite3_column_int64(read, 1) };
    if (entries.len)
        index_entries(&indexing, BUF_ITEMS(&entries, struct entry),
                      BUF_COUNT(&entries, struct entry));

    for (size_t i = 0; i < STATEMENT_COUNT; i++)
        sqlite3_finalize(indexing.statements[i]);
    buf_deinit(&entries);
    buf_deinit(&indexing.encoded);
    return indexing.result;
}
