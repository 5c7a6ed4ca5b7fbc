#include "brokerd/store/tables.h"

#include <stdlib.h>

#include "brokerd/store/fields.h"
#include "common/mem.h"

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

static int prepare_kind(struct bk_tables *tables, sqlite3 *sql, size_t kind)
{
    const struct bk_layout *layout = &bk_layouts[kind];
    struct buf columns = { 0 };
    struct buf values = { 0 };
    buf_printf(&columns, "id");
    buf_printf(&values, "?");
    for (size_t i = 0; i < layout->count; i++) {
        buf_printf(&columns, ", [%s]", layout->fields[i].column);
        buf_printf(&values, ", ?");
    }
    const struct {
        sqlite3_stmt **statement;
        char *text;
    } wanted[] = {
        { &tables->of[kind].put, mem_printf("REPLACE INTO %s (%s) VALUES (%s)", layout->table,
                                            (char *)columns.ptr, (char *)values.ptr) },
        { &tables->of[kind].erase, mem_printf("DELETE FROM %s WHERE id = ?", layout->table) },
        { &tables->of[kind].scan,
          mem_printf("SELECT %s FROM %s ORDER BY id", (char *)columns.ptr, layout->table) },
    };
    int result = SQLITE_OK;
    for (size_t i = 0; i < ARRAY_LEN(wanted); i++) {
        if (result == SQLITE_OK)
            result = sqlite3_prepare_v2(sql, wanted[i].text, -1, wanted[i].statement, NULL);
        free(wanted[i].text);
    }
    buf_deinit(&columns);
    buf_deinit(&values);
    return result;
}

int bk_tables_init(struct bk_tables *tables, sqlite3 *sql)
{
    int result = SQLITE_OK;
    for (size_t kind = 0; result == SQLITE_OK && kind < BK_RECORD_KIND_COUNT; kind++)
        result = prepare_kind(tables, sql, kind);
    return result;
}

void bk_tables_deinit(struct bk_tables *tables)
{
    for (size_t kind = 0; kind < BK_RECORD_KIND_COUNT; kind++) {
        sqlite3_finalize(tables->of[kind].put);
        sqlite3_finalize(tables->of[kind].erase);
        sqlite3_finalize(tables->of[kind].scan);
    }
    *tables = (struct bk_tables){ 0 };
}

static int put(sqlite3_stmt *statement, const struct bk_change *change)
{
    const struct bk_layout *layout = &bk_layouts[change->kind];
    struct bk_record record;
    if (!bk_change_decode(change, &record))
        return SQLITE_CORRUPT;
    int result = sqlite3_bind_int64(statement, 1, (int64_t)record.id);
    for (size_t i = 0; result == SQLITE_OK && i < layout->count; i++) {
        const struct bk_field *field = &layout->fields[i];
        int place = (int)i + 2;
        if (field->is_bytes) {
            struct bytes value = bk_field_bytes(field, &record);
            result = sqlite3_bind_blob64(statement, place, value.ptr, value.len, SQLITE_STATIC);
        } else {
            result = sqlite3_bind_int64(statement, place, bk_field_number(field, &record));
        }
    }
    return result == SQLITE_OK ? bk_sqlite_run(statement) : result;
}

static int erase(sqlite3_stmt *statement, uint64_t id)
{
    sqlite3_bind_int64(statement, 1, (int64_t)id);
    return bk_sqlite_run(statement);
}

int bk_tables_apply(struct bk_tables *tables, const struct bk_change *changes, size_t count)
{
    int result = SQLITE_OK;
    for (size_t i = 0; result == SQLITE_OK && i < count; i++) {
        const struct bk_change *change = &changes[i];
        if (change->action == BK_ACTION_DELETE)
            result = erase(tables->of[change->kind].erase, change->id);
        else
            result = put(tables->of[change->kind].put, change);
    }
    return result;
}

struct scan {
    const struct bk_change *next; /* the first change not yet visited */
    const struct bk_change *end;
    bk_record_fn *visit;
    void *context;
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
    int64_t id = sqlite3_column_int64(row, 0);
    if (id < 1)
        return SQLITE_CORRUPT;
    bool superseded;
    int result = scan_changes(scan, kind, (uint64_t)id, &superseded);
    if (result != SQLITE_OK || superseded)
        return result;

    const struct bk_layout *layout = &bk_layouts[kind];
    struct bk_record record = { .kind = kind, .id = (uint64_t)id };
    for (size_t i = 0; i < layout->count; i++) {
        const struct bk_field *field = &layout->fields[i];
        if (field->is_bytes)
            bk_field_set_bytes(field, &record, bk_sqlite_bytes(row, (int)i + 1));
        else
            bk_field_set_number(field, &record, sqlite3_column_int64(row, (int)i + 1));
    }
    scan->visit(scan->context, &record);
    return SQLITE_OK;
}

static int scan_kind(struct scan *scan, size_t kind, sqlite3_stmt *rows)
{
    int result = SQLITE_OK;
    while (result == SQLITE_OK && sqlite3_step(rows) == SQLITE_ROW)
        result = scan_row(scan, kind, rows);
    int stepped = sqlite3_reset(rows);
    if (result == SQLITE_OK)
        result = stepped;
    bool superseded;
    return result == SQLITE_OK ? scan_changes(scan, kind, UINT64_MAX, &superseded) : result;
}

int bk_tables_scan(struct bk_tables *tables, const struct bk_change *changes, size_t count,
                   bk_record_fn *visit, void *context)
{
    struct scan scan = { changes, changes + count, visit, context };
    int result = SQLITE_OK;
    for (size_t place = 0; result == SQLITE_OK && place < BK_RECORD_KIND_COUNT; place++) {
        enum bk_record_kind kind = bk_record_kind_at(place);
        result = scan_kind(&scan, kind, tables->of[kind].scan);
    }
    return result;
}
