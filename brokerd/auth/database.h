/* One connection to MySQL or MariaDB, with its prepared statements. It blocks, and belongs to one
 * worker. Failures are written into a verdict; after one, the connection must be closed. */
#pragma once

#include "brokerd/auth/source.h"

struct bk_database;
struct bk_statement;

/* Borrows config. NULL on failure. */
struct bk_database *bk_database_open(const struct auth_config *config, struct bk_verdict *verdict);
void bk_database_close(struct bk_database *database); /* accepts NULL */

/* Borrows query and name, the key that messages call it by. Release it before the database. */
struct bk_statement *bk_statement_prepare(struct bk_database *database,
                                          const struct auth_query *query, const char *name,
                                          struct bk_verdict *verdict);
void bk_statement_free(struct bk_statement *statement); /* accepts NULL */

/* The name of a column of the result, in lower case; NULL past the last. */
const char *bk_statement_column(const struct bk_statement *statement, size_t index);

/* The first max_rows rows, as an array of objects that the caller owns. Values are strings of any
 * bytes; a column that is NULL is left out. NULL on failure. */
struct json_object *bk_statement_run(struct bk_statement *statement, struct bytes username,
                                     struct bytes client_id, size_t max_rows,
                                     struct bk_verdict *verdict);
