/* admin.db: events, presence, history, logins and the alerts that were mailed. Any thread.
 *
 * All use is inside a transaction, which holds the one connection. The first error sticks: later
 * steps do nothing, and adm_db_end() rolls back and reports it. So callers check only once:
 *
 *     adm_db_begin(db);
 *     sqlite3_stmt *rows = adm_db_prepare(db, "SELECT ...");
 *     while (adm_db_step(db, rows))
 *         ...
 *     return adm_db_end(db, fault);
 *
 * A file that proves corrupt, at any time, is set aside intact and an empty one takes its place. */
#pragma once

#include <sqlite3.h>
#include <stdint.h>

#include "common/base/fault.h"

#define ADM_DB_FILE "admin.db"

struct adm_db;

/* Fails, leaving the file as it is, if it cannot be opened or is from a newer version. A full
 * disk is no such failure. */
struct adm_db *adm_db_open(const char *data_dir, struct fault *fault);
void adm_db_close(struct adm_db *db);
/* Whether adm_db_open() would accept the file. Changes nothing. */
bool adm_db_check(const char *data_dir, struct fault *fault);

void adm_db_begin(struct adm_db *db);
/* The statement lasts until the transaction ends. After an error it is NULL, which SQLite's bind
 * and column functions accept. */
sqlite3_stmt *adm_db_prepare(struct adm_db *db, const char *sql);
/* True for a row. Otherwise the statement is reset, ready for new values. */
bool adm_db_step(struct adm_db *db, sqlite3_stmt *statement);
/* Steps once, and returns the first column; 0 without a row. */
int64_t adm_db_number(struct adm_db *db, sqlite3_stmt *statement);
/* fault may be NULL: a failure is logged, and shown by adm_db_failing(). */
bool adm_db_end(struct adm_db *db, struct fault *fault);

/* Borrows text until the statement is stepped. In both, NULL stands for "". */
void adm_db_bind_text(sqlite3_stmt *statement, int index, const char *text);
const char *adm_db_text(sqlite3_stmt *statement, int column);

/* Outside a transaction: empties the cache. */
void adm_db_release_memory(struct adm_db *db);
/* Whether something failed and nothing has been written since. */
bool adm_db_failing(struct adm_db *db, struct fault *why);
/* Words about a file that was set aside since the last call, released with free(); or NULL. */
char *adm_db_take_corruption(struct adm_db *db);
