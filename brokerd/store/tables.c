#include "brokerd/store/tables.h"

#include <stdlib.h>

#include "brokerd/store/checksum.h"
#include "brokerd/store/fields.h"
#include "brokerd/store/schema.h"
#include "common/base/mem.h"

enum { CHECKSUM_STEP_BYTES = 2 << 20, ROW_OVERHEAD_BYTES = 256 };

int bk_sqlite_run(sqlite3_stmt *statement)
{
    sqlite3_step(statement);
    return sqlite3_reset(statement);
}

struct bytes bk_sqlite_bytes(sqlite3_stmt *statement, int column)
{
    const void *ptr = sqlite3_column_blob(statement, column);
    return bytes_of(ptr, (size_t)sqlite3_column_bytes(statement, column));
}

/* Whether the table has that column; for NULL, whether it exists. */
static bool has_column(sqlite3 *sql, const char *table, const char *column)
{
    return sqlite3_table_column_metadata(sql, "main", table, column, NULL, NULL, NULL, NULL,
                                         NULL) == SQLITE_OK;
}

/* Prepares and frees text. */
static int prepare(sqlite3 *sql, char *text, sqlite3_stmt **out)
{
    int result = sqlite3_prepare_v2(sql, text, -1, out, NULL);
    free(text);
    return result;
}

/* The id, the fields and the checksum; in an older file, NULL for those that it lacks. Released
 * with free(). */
static char *list_columns(sqlite3 *sql, int version, const struct bk_layout *layout)
{
    struct buf list = { 0 };
    buf_printf(&list, "id");
    for (size_t i = 0; i <= layout->count; i++) {
        const char *column = i < layout->count ? layout->fields[i].column : "checksum";
        if (version == BK_SCHEMA_VERSION || has_column(sql, layout->table, column))
            buf_printf(&list, ", [%s]", column);
        else
            buf_printf(&list, ", NULL");
    }
    return (char *)list.ptr;
}

int bk_tables_prepare_rows(sqlite3 *sql, int version, size_t kind, sqlite3_stmt **out)
{
    char *columns = list_columns(sql, version, &bk_layouts[kind]);
    int result = prepare(
        sql,
        mem_printf("SELECT %s FROM %s WHERE id >= ? ORDER BY id", columns, bk_layouts[kind].table),
        out);
    free(columns);
    return result;
}

static int prepare_kind(struct bk_tables *tables, size_t kind)
{
    const struct bk_layout *layout = &bk_layouts[kind];
    char *columns = list_columns(tables->sql, BK_SCHEMA_VERSION, layout);
    struct buf values = { 0 };
    buf_printf(&values, "?, ?");
    for (size_t i = 0; i < layout->count; i++)
        buf_printf(&values, ", ?");
    int result = prepare(tables->sql,
                         mem_printf("INSERT OR IGNORE INTO %s (%s) VALUES (%s)", layout->table,
                                    columns, (char *)values.ptr),
                         &tables->of[kind].put);
    if (result == SQLITE_OK)
        result = prepare(tables->sql, mem_printf("DELETE FROM %s WHERE id = ?", layout->table),
                         &tables->of[kind].erase);
    free(columns);
    buf_deinit(&values);
    return result;
}

int bk_tables_init(struct bk_tables *tables, sqlite3 *sql)
{
    tables->sql = sql;
    int result = sqlite3_prepare_v2(sql, "UPDATE counts SET records = records + ? WHERE kind = ?",
                                    -1, &tables->recount, NULL);
    for (size_t kind = 0; result == SQLITE_OK && kind < BK_RECORD_KIND_COUNT; kind++)
        result = prepare_kind(tables, kind);
    return result;
}

void bk_tables_deinit(struct bk_tables *tables)
{
    sqlite3_finalize(tables->recount);
    for (size_t kind = 0; kind < BK_RECORD_KIND_COUNT; kind++) {
        sqlite3_finalize(tables->of[kind].put);
        sqlite3_finalize(tables->of[kind].erase);
    }
    *tables = (struct bk_tables){ 0 };
}

static int bind_record(sqlite3_stmt *statement, const struct bk_record *record)
{
    const struct bk_layout *layout = &bk_layouts[record->kind];
    sqlite3_bind_int(statement, (int)layout->count + 2, bk_checksum_record(record));
    int result = sqlite3_bind_int64(statement, 1, (int64_t)record->id);
    for (size_t i = 0; result == SQLITE_OK && i < layout->count; i++) {
        const struct bk_field *field = &layout->fields[i];
        int place = (int)i + 2;
        if (field->is_bytes) {
            struct bytes value = bk_field_bytes(field, record);
            result = sqlite3_bind_blob64(statement, place, value.ptr, value.len, SQLITE_STATIC);
        } else {
            result = sqlite3_bind_int64(statement, place, bk_field_number(field, record));
        }
    }
    return result;
}

/* This and put() add to *growth the rows that the table gained. */
static int erase(struct bk_tables *tables, const struct bk_change *change, int64_t *growth)
{
    sqlite3_stmt *statement = tables->of[change->kind].erase;
    sqlite3_bind_int64(statement, 1, (int64_t)change->id);
    int result = bk_sqlite_run(statement);
    *growth -= sqlite3_changes(tables->sql);
    return result;
}

/* REPLACE would not tell whether there was a row before. */
static int put(struct bk_tables *tables, const struct bk_change *change, int64_t *growth)
{
    sqlite3_stmt *statement = tables->of[change->kind].put;
    struct bk_record record;
    if (!bk_change_decode(change, &record))
        return SQLITE_CORRUPT;
    int result = bind_record(statement, &record);
    if (result == SQLITE_OK)
        result = bk_sqlite_run(statement);
    if (result == SQLITE_OK && !sqlite3_changes(tables->sql)) {
        result = erase(tables, change, growth);
        if (result == SQLITE_OK)
            result = bk_sqlite_run(statement);
    }
    ++*growth;
    return result;
}

int bk_tables_apply(struct bk_tables *tables, const struct bk_change *changes, size_t count)
{
    int64_t growth[BK_RECORD_KIND_COUNT] = { 0 };
    int result = SQLITE_OK;
    for (const struct bk_change *c = changes; result == SQLITE_OK && c < changes + count; c++)
        result = (c->action == BK_ACTION_DELETE ? erase : put)(tables, c, &growth[c->kind]);
    for (int kind = 0; result == SQLITE_OK && kind < BK_RECORD_KIND_COUNT; kind++) {
        sqlite3_bind_int64(tables->recount, 1, growth[kind]);
        sqlite3_bind_int(tables->recount, 2, kind);
        if (growth[kind])
            result = bk_sqlite_run(tables->recount);
    }
    return result;
}

enum row_state { ROW_INTACT, ROW_UNCHECKED, ROW_DAMAGED };

/* out borrows from the row. Adds the length of its byte fields to *size. */
static enum row_state read_row(sqlite3_stmt *row, size_t kind, struct bk_record *out, size_t *size)
{
    const struct bk_layout *layout = &bk_layouts[kind];
    int64_t id = sqlite3_column_int64(row, 0);
    *out = (struct bk_record){ .kind = kind, .id = (uint64_t)id };
    for (size_t i = 0; i < layout->count; i++) {
        const struct bk_field *field = &layout->fields[i];
        if (field->is_bytes) {
            bk_field_set_bytes(field, out, bk_sqlite_bytes(row, (int)i + 1));
            *size += bk_field_bytes(field, out).len;
        } else {
            bk_field_set_number(field, out, sqlite3_column_int64(row, (int)i + 1));
        }
    }
    int checksum = (int)layout->count + 1;
    if (id < 1)
        return ROW_DAMAGED;
    if (sqlite3_column_type(row, checksum) == SQLITE_NULL)
        return ROW_UNCHECKED;
    return sqlite3_column_int64(row, checksum) == bk_checksum_record(out) ? ROW_INTACT
                                                                          : ROW_DAMAGED;
}

bool bk_tables_read_row(sqlite3_stmt *row, size_t kind, struct bk_record *out)
{
    size_t size = 0;
    return read_row(row, kind, out, &size) != ROW_DAMAGED;
}

static int add_checksums(sqlite3 *sql, size_t kind, int64_t *from, size_t *size)
{
    sqlite3_stmt *rows = NULL;
    sqlite3_stmt *update = NULL;
    int result = bk_tables_prepare_rows(sql, BK_SCHEMA_VERSION, kind, &rows);
    if (result == SQLITE_OK)
        result = prepare(
            sql, mem_printf("UPDATE %s SET checksum = ? WHERE id = ?", bk_layouts[kind].table),
            &update);
    sqlite3_bind_int64(rows, 1, *from);
    *from = 0;
    while (result == SQLITE_OK && sqlite3_step(rows) == SQLITE_ROW) {
        if (*size >= CHECKSUM_STEP_BYTES) {
            *from = sqlite3_column_int64(rows, 0);
            break;
        }
        *size += ROW_OVERHEAD_BYTES;
        struct bk_record record;
        if (read_row(rows, kind, &record, size) != ROW_UNCHECKED)
            continue;
        sqlite3_bind_int(update, 1, bk_checksum_record(&record));
        sqlite3_bind_int64(update, 2, (int64_t)record.id);
        result = bk_sqlite_run(update);
    }
    sqlite3_finalize(update);
    int stepped = sqlite3_finalize(rows);
    return result == SQLITE_OK ? stepped : result;
}

int bk_tables_add_checksums(struct bk_tables *tables, struct bk_unchecked *unchecked)
{
    int result = SQLITE_OK;
    size_t size = 0;
    for (size_t kind = 0; result == SQLITE_OK && kind < BK_RECORD_KIND_COUNT; kind++)
        if (unchecked->from[kind])
            result = add_checksums(tables->sql, kind, &unchecked->from[kind], &size);
    return result;
}

bool bk_tables_all_checked(const struct bk_unchecked *unchecked)
{
    for (size_t kind = 0; kind < BK_RECORD_KIND_COUNT; kind++)
        if (unchecked->from[kind])
            return false;
    return true;
}

struct scan {
    const struct bk_change *next; /* the first change not yet visited */
    const struct bk_change *end;
    bk_record_fn *visit;
    void *context;
    sqlite3 *sql;
    int version;
    struct bk_unchecked *unchecked;
};

/* Visits the changes of a kind up to id, and tells whether one of them stands in for that row. */
static int scan_changes(struct scan *scan, size_t kind, uint64_t id, bool *superseded)
{
    *superseded = false;
    for (; scan->next < scan->end && scan->next->kind == kind && scan->next->id <= id;
         scan->next++) {
        *superseded = scan->next->id == id;
        if (scan->next->action == BK_ACTION_DELETE)
            continue;
        struct bk_record record;
        if (!bk_change_decode(scan->next, &record))
            return SQLITE_CORRUPT;
        scan->visit(scan->context, &record);
    }
    return SQLITE_OK;
}

static int scan_row(struct scan *scan, size_t kind, sqlite3_stmt *row)
{
    struct bk_record record;
    size_t size = 0;
    enum row_state state = read_row(row, kind, &record, &size);
    if (state == ROW_DAMAGED)
        return SQLITE_CORRUPT;
    if (state == ROW_UNCHECKED && !scan->unchecked->from[kind])
        scan->unchecked->from[kind] = (int64_t)record.id;
    bool superseded;
    int result = scan_changes(scan, kind, record.id, &superseded);
    if (result == SQLITE_OK && !superseded)
        scan->visit(scan->context, &record);
    return result;
}

/* Some damage hides rows without SQLite noticing. */
static int check_count(struct scan *scan, size_t kind, int64_t found)
{
    if (scan->version < BK_SCHEMA_VERSION && !has_column(scan->sql, "counts", NULL))
        return SQLITE_OK;
    sqlite3_stmt *count;
    int result = prepare(
        scan->sql, mem_printf("SELECT records FROM counts WHERE kind = %d", (int)kind), &count);
    if (result != SQLITE_OK)
        return result;
    bool whole = sqlite3_step(count) == SQLITE_ROW && sqlite3_column_int64(count, 0) <= found;
    result = sqlite3_finalize(count);
    return result == SQLITE_OK && !whole ? SQLITE_CORRUPT : result;
}

static int scan_table(struct scan *scan, size_t kind)
{
    if (scan->version < BK_SCHEMA_VERSION &&
        (!scan->version || !has_column(scan->sql, bk_layouts[kind].table, NULL)))
        return SQLITE_OK;
    sqlite3_stmt *rows;
    int result = bk_tables_prepare_rows(scan->sql, scan->version, kind, &rows);
    if (result != SQLITE_OK)
        return result;
    sqlite3_bind_int64(rows, 1, INT64_MIN);
    int64_t found = 0;
    for (; result == SQLITE_OK && sqlite3_step(rows) == SQLITE_ROW; found++)
        result = scan_row(scan, kind, rows);
    int stepped = sqlite3_finalize(rows);
    if (result == SQLITE_OK)
        result = stepped;
    return result == SQLITE_OK ? check_count(scan, kind, found) : result;
}

int bk_tables_scan(sqlite3 *sql, int version, const struct bk_change *changes, size_t count,
                   bool with_chunks, bk_record_fn *visit, void *context,
                   struct bk_unchecked *unchecked)
{
    struct scan scan = { changes, changes + count, visit, context, sql, version, unchecked };
    *unchecked = (struct bk_unchecked){ 0 };
    int result = SQLITE_OK;
    for (size_t place = 0; result == SQLITE_OK && place < BK_RECORD_KIND_COUNT; place++) {
        enum bk_record_kind kind = bk_record_kind_at(place);
        bool superseded;
        if (kind == BK_RECORD_CHUNK && !with_chunks) {
            while (scan.next < scan.end && scan.next->kind == kind)
                scan.next++;
            continue;
        }
        result = scan_table(&scan, kind);
        if (result == SQLITE_OK)
            result = scan_changes(&scan, kind, UINT64_MAX, &superseded);
    }
    return result;
}
