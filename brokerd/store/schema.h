/* The layout of broker.db and its format version, which is SQLite's user_version. */
#pragma once

#include <sqlite3.h>

enum {
    BK_SCHEMA_VERSION = 2,
    BK_SCHEMA_APPLICATION_ID = 0x454c5842, /* "ELXB" */
    BK_SCHEMA_PAGE_SIZE = 8192,
};

/* With auto_vacuum, SQLite numbers the tables' root pages in the order of their creation. */
enum {
    BK_SCHEMA_JOURNAL_ROOT = 3,
    BK_SCHEMA_RECORDS_ROOT = 4, /* plus the kind */
    BK_SCHEMA_LAST_ROOT_OF_VERSION_1 = 11,
    BK_SCHEMA_COUNTS_ROOT = 18,
};

/* Takes a database at version from, 0 for an empty one, to BK_SCHEMA_VERSION, all or nothing.
 * Returns SQLite's result; after a failure the caller closes the connection. */
int bk_schema_migrate(sqlite3 *sql, int from);
