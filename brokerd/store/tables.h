/* The record tables, one for each kind. Functions return SQLite's results. */
#pragma once

#include <sqlite3.h>

#include "brokerd/store/change.h"

struct bk_tables {
    sqlite3 *sql;
    sqlite3_stmt *recount;
    struct {
        sqlite3_stmt *put;
        sqlite3_stmt *erase;
    } of[BK_RECORD_KIND_COUNT];
};

/* For each kind, the lowest id from which rows may lack a checksum; 0 if none does. */
struct bk_unchecked {
    int64_t from[BK_RECORD_KIND_COUNT];
};

typedef void bk_record_fn(void *context, const struct bk_record *record);

/* tables starts zeroed, and needs bk_tables_deinit() whatever the result. */
int bk_tables_init(struct bk_tables *tables, sqlite3 *sql);
void bk_tables_deinit(struct bk_tables *tables);

/* Within the caller's transaction. */
int bk_tables_apply(struct bk_tables *tables, const struct bk_change *changes, size_t count);
/* Within the caller's transaction: gives some rows of version 1 their checksums, and moves
 * *unchecked past them. */
int bk_tables_add_checksums(struct bk_tables *tables, struct bk_unchecked *unchecked);
bool bk_tables_all_checked(const struct bk_unchecked *unchecked);

/* Visits every record, by kind and then by id, as it would be after changes, which are in that
 * order too. A row that is missing or fails its checksum gives SQLITE_CORRUPT. It reads the file in
 * the format version that it has and writes nothing, so a broker on a full disk still starts. At
 * version 0 there are no tables, and sql may be NULL. Chunks are visited only if asked for. */
int bk_tables_scan(sqlite3 *sql, int version, const struct bk_change *changes, size_t count,
                   bool with_chunks, bk_record_fn *visit, void *context,
                   struct bk_unchecked *unchecked);
/* Selects the rows of a kind, by id, from the one in the first parameter on. */
int bk_tables_prepare_rows(sqlite3 *sql, int version, size_t kind, sqlite3_stmt **out);
/* out borrows from the row that such a statement is on. False if that is damaged. */
bool bk_tables_read_row(sqlite3_stmt *row, size_t kind, struct bk_record *out);

/* Runs a statement that returns no rows, and resets it. */
int bk_sqlite_run(sqlite3_stmt *statement);
/* Valid until the statement moves on. */
struct bytes bk_sqlite_bytes(sqlite3_stmt *statement, int column);
