/* PostgreSQL. A statement is "prepared" by running it once with NULL for each placeholder,
 * which gives its columns. Unlike an empty name, that can be cast to any type. */
#include <stdlib.h>

#include "brokerd/auth/sql/database.h"
#include "brokerd/sql/postgres.h"
#include "common/base/clock.h"
#include "common/base/mem.h"

struct database {
    struct bk_postgres *connection;
    uint32_t timeout_ms;
};

struct statement {
    const struct database *database;
    const struct auth_query *query;
    const char *name;
    struct text_list columns;
};

/* Either end may be the one to give up, in words of its own, so the clock tells. */
static void report(const struct fault *fault, int64_t deadline_ms, struct bk_verdict *verdict)
{
    bool waited = clock_monotonic_ms() >= deadline_ms;
    bk_verdict_explain(verdict, waited ? REASON_SOURCE_TIMEOUT : REASON_SOURCE_UNAVAILABLE, "%s",
                       fault->message);
}

static void *database_open(const struct auth_config *config, struct bk_verdict *verdict)
{
    struct fault fault;
    int64_t deadline_ms = clock_monotonic_ms() + config->timeout_ms;
    struct bk_postgres *connection =
        bk_postgres_open(config->sql.dsn_text, config->timeout_ms, &fault);
    if (!connection) {
        report(&fault, deadline_ms, verdict);
        return NULL;
    }
    struct database *database = mem_alloc(sizeof *database);
    *database = (struct database){ connection, config->timeout_ms };
    return database;
}

static void database_close(void *context)
{
    struct database *database = context;
    if (database)
        bk_postgres_close(database->connection);
    free(database);
}

/* The SQLSTATEs of a text that is no uuid or number, and of a number that is too large. */
static bool is_failed_cast(const char *state)
{
    return strcmp(state, "22P02") == 0 || strcmp(state, "22003") == 0;
}

static struct json_object *execute(const struct statement *statement, struct bytes username,
                                   struct bytes client_id, struct bk_postgres_statement run,
                                   struct bk_verdict *verdict)
{
    bool is_login = username.ptr != NULL;
    char *texts[] = { [AUTH_PARAMETER_USERNAME] = is_login ? bytes_dup(username) : NULL,
                      [AUTH_PARAMETER_CLIENT_ID] = is_login ? bytes_dup(client_id) : NULL };
    const char *values[AUTH_MAX_PARAMETERS];
    for (size_t i = 0; i < statement->query->count; i++)
        values[i] = texts[statement->query->parameters[i]];
    run.sql = statement->query->sql;
    run.values = values;
    run.value_count = statement->query->count;
    struct bk_postgres_status status;
    run.status = &status;

    struct fault fault;
    int64_t deadline_ms = clock_monotonic_ms() + statement->database->timeout_ms;
    struct json_object *rows = bk_postgres_run(statement->database->connection, &run, &fault);
    /* Any client can cause this, so it is no outage. It does not pass the client on either, as the
     * value may be one in the table. The server's words would quote it, and it may be a token. */
    if (!rows && is_login && is_failed_cast(status.state)) {
        bk_verdict_explain(verdict, REASON_SOURCE_DENIED,
                           "%s: a value does not fit the type that it is cast to", statement->name);
    } else if (!rows) {
        fault_prepend(&fault, "%s: ", statement->name);
        report(&fault, deadline_ms, verdict);
    }
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        free(texts[i]);
    return rows;
}

static void statement_free(void *context)
{
    struct statement *statement = context;
    if (statement)
        text_list_deinit(&statement->columns);
    free(statement);
}

static void *statement_prepare(void *database, const struct auth_query *query, const char *name,
                               struct bk_verdict *verdict)
{
    struct statement *statement = mem_alloc(sizeof *statement);
    *statement = (struct statement){ .database = database, .query = query, .name = name };
    struct json_object *none =
        execute(statement, bytes_of(NULL, 0), bytes_of(NULL, 0),
                (struct bk_postgres_statement){ .columns = &statement->columns }, verdict);
    if (!none) {
        statement_free(statement);
        return NULL;
    }
    json_object_put(none);
    return statement;
}

static const char *statement_column(const void *context, size_t index)
{
    const struct statement *statement = context;
    return index < statement->columns.count ? statement->columns.items[index] : NULL;
}

static bool check_lengths(const struct statement *statement, struct json_object *row,
                          struct bk_verdict *verdict)
{
    json_object_object_foreach (row, column, value) {
        if (jsonx_bytes(value).len > BK_DATABASE_MAX_VALUE_BYTES)
            return bk_verdict_explain(verdict, REASON_SOURCE_BAD_REPLY,
                                      "%s: %s is longer than %d bytes", statement->name, column,
                                      BK_DATABASE_MAX_VALUE_BYTES);
    }
    return true;
}

static struct json_object *statement_run(void *statement, struct bytes username,
                                         struct bytes client_id, size_t max_rows,
                                         struct bk_verdict *verdict)
{
    /* libpq would cut a value at a NUL, and so ask about somebody else. */
    if (!bytes_is_text(username) || !bytes_is_text(client_id)) {
        bk_verdict_refuse(verdict, REASON_SOURCE_DENIED);
        return NULL;
    }
    struct json_object *rows =
        execute(statement, username, client_id,
                (struct bk_postgres_statement){ .max_rows = max_rows }, verdict);
    for (size_t i = 0; rows && i < json_object_array_length(rows); i++) {
        if (!check_lengths(statement, json_object_array_get_idx(rows, i), verdict)) {
            json_object_put(rows);
            return NULL;
        }
    }
    return rows;
}

const struct bk_database_type bk_postgres_database = {
    .open = database_open,
    .close = database_close,
    .prepare = statement_prepare,
    .release = statement_free,
    .column = statement_column,
    .run = statement_run,
};
