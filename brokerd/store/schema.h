/* The layout of broker.db and its format version, which is SQLite's user_version. */
#pragma once

#include <sqlite3.h>

enum {
    BK_SCHEMA_VERSION = 2,
    BK_SCHEMA_APPLICATION_ID = 0x454c5842, /* "ELXB" */
    BK_SCHEMA_PAGE_SIZE = 8192,
};

/* Takes a database at version from, 0 for an empty one, to BK_SCHEMA_VERSION, all or nothing.
 * Returns SQLite's result; after a failure the caller closes the connection. */
int bk_schema_migrate(sqlite3 *sql, int from);
