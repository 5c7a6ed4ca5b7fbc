/* One connection to PostgreSQL, through libpq, which is loaded at first use. It blocks, and belongs
 * to one worker. A fault never holds the password. */
#pragma once

#include "common/base/fault.h"
#include "common/containers/text_list.h"
#include "common/text/jsonx.h"

struct bk_postgres;

/* url has passed postgres_url_check(). timeout_ms limits the connecting to each of its hosts, and
 * then each statement, on both ends. */
struct bk_postgres *bk_postgres_open(const char *url, uint32_t timeout_ms, struct fault *fault);
void bk_postgres_close(struct bk_postgres *connection); /* accepts NULL */

struct bk_postgres_status {
    char state[6]; /* the SQLSTATE of the server's error; "" for any other end */
    uint64_t changed_rows;
};

struct bk_postgres_statement {
    const char *sql;
    const char *const *values; /* of $1 and on, as text; NULL for NULL */
    size_t value_count;
    size_t max_rows;                   /* any more are dropped as they come */
    struct text_list *columns;         /* gets their names in lower case, unless NULL */
    struct bk_postgres_status *status; /* is filled in, unless NULL */
};

/* The rows, as an array of objects that the caller owns. Values are strings, with "1" or "0" for a
 * boolean, the bytes themselves for a bytea, and a char(n) without its padding; a NULL is left out.
 * After a failure, which gives NULL, the connection must be closed, unless the server has only
 * refused the statement. */
struct json_object *bk_postgres_run(struct bk_postgres *connection,
                                    const struct bk_postgres_statement *statement,
                                    struct fault *fault);
