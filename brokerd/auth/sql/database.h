/* What the SQL source needs of a kind of database: one connection, with its statements. It blocks,
 * and belongs to one worker. Failures are written into a verdict; after one, the connection must be
 * closed. */
#pragma once

#include "brokerd/auth/source/source.h"

enum { BK_DATABASE_MAX_VALUE_BYTES = 4096 };

struct bk_database_type {
    /* Borrows config. NULL on failure. */
    void *(*open)(const struct auth_config *config, struct bk_verdict *verdict);
    void (*close)(void *database); /* accepts NULL */

    /* Borrows query and name, the key that messages call it by. Release it before the database. */
    void *(*prepare)(void *database, const struct auth_query *query, const char *name,
                     struct bk_verdict *verdict);
    void (*release)(void *statement); /* accepts NULL */
    /* The name of a column of the result, in lower case; NULL past the last. */
    const char *(*column)(const void *statement, size_t index);
    /* The first max_rows rows, as an array of objects that the caller owns. Values are strings of
     * any bytes; a column that is NULL is left out. NULL on failure. A username without a pointer
     * only tries the statement out. */
    struct json_object *(*run)(void *statement, struct bytes username, struct bytes client_id,
                               size_t max_rows, struct bk_verdict *verdict);
};

extern const struct bk_database_type bk_mysql_database;
extern const struct bk_database_type bk_postgres_database;
