/* The record tables, one for each kind. Functions return SQLite's results. */
#pragma once

#include <sqlite3.h>

#include "brokerd/store/change.h"

struct bk_tables {
    struct {
        sqlite3_stmt *put;
        sqlite3_stmt *erase;
        sqlite3_stmt *scan;
    } of[BK_RECORD_KIND_COUNT];
};

typedef void bk_record_fn(void *context, const struct bk_record *record);

/* tables starts zeroed, and needs bk_tables_deinit() whatever the result. */
int bk_tables_init(struct bk_tables *tables, sqlite3 *sql);
void bk_tables_deinit(struct bk_tables *tables);

/* Within the caller's transaction. */
int bk_tables_apply(struct bk_tables *tables, const struct bk_change *changes, size_t count);
/* Visits every record, by kind and then by id, as it would be after changes, which are in that
 * order too. Writes nothing, so a broker on a full disk still starts. */
int bk_tables_scan(struct bk_tables *tables, const struct bk_change *changes, size_t count,
                   bk_record_fn *visit, void *context);

/* Runs a statement that returns no rows, and resets it. */
int bk_sqlite_run(sqlite3_stmt *statement);
/* Valid until the statement moves on. */
struct bytes bk_sqlite_bytes(sqlite3_stmt *statement, int column);
