/* MySQL and MariaDB, through Connector/C. */
#include "brokerd/auth/sql/database.h"

#include <ctype.h>
#include <errmsg.h>
#include <stdlib.h>

#include "brokerd/sql/mariadb.h"
#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/platform/library.h"
#include "common/text/jsonx.h"

#define FUNCTIONS(X)            \
    X(mysql_close)              \
    X(mysql_errno)              \
    X(mysql_error)              \
    X(mysql_fetch_field_direct) \
    X(mysql_free_result)        \
    X(mysql_stmt_bind_param)    \
    X(mysql_stmt_bind_result)   \
    X(mysql_stmt_close)         \
    X(mysql_stmt_errno)         \
    X(mysql_stmt_error)         \
    X(mysql_stmt_execute)       \
    X(mysql_stmt_fetch)         \
    X(mysql_stmt_field_count)   \
    X(mysql_stmt_free_result)   \
    X(mysql_stmt_init)          \
    X(mysql_stmt_param_count)   \
    X(mysql_stmt_prepare)       \
    X(mysql_stmt_result_metadata)
LIBRARY(libmariadb, FUNCTIONS);

enum { MAX_COLUMNS = 64, MAX_PACKET_BYTES = 1 << 20 };

struct database {
    MYSQL *mysql;
    unsigned timeout_s; /* of the step in progress */
    int64_t step_began_ms;
};

struct column {
    char *name;
    bool is_bits;
    my_bool is_null;
    unsigned long len;
    char value[BK_DATABASE_MAX_VALUE_BYTES];
};

struct statement {
    struct database *database;
    const struct auth_query *query;
    const char *name;
    MYSQL_STMT *prepared;
    size_t column_count;
    struct column *columns;
};

/* The connector reports a time-out as a lost connection, so only the clock tells them apart. */
static enum reason reason_for(const struct database *database, unsigned error)
{
    bool waited =
        clock_monotonic_ms() - database->step_began_ms >= (int64_t)database->timeout_s * 1000;
    return error >= CR_MIN_ERROR && waited ? REASON_SOURCE_TIMEOUT : REASON_SOURCE_UNAVAILABLE;
}

static void database_close(void *context)
{
    struct database *database = context;
    if (database)
        libmariadb.mysql_close(database->mysql);
    free(database);
}

static void *database_open(const struct auth_config *config, struct bk_verdict *verdict)
{
    if (!bk_source_load(&libmariadb.library, verdict))
        return NULL;
    struct bk_mariadb link;
    struct fault fault;
    struct database *database = mem_alloc(sizeof *database);
    database->step_began_ms = clock_monotonic_ms();
    bool connected =
        bk_mariadb_connect(&link, &config->sql.dsn, config->timeout_ms, MAX_PACKET_BYTES, &fault);
    database->mysql = link.mysql;
    database->timeout_s = link.timeout_s;
    if (connected)
        return database;
    bk_verdict_explain(verdict, reason_for(database, link.error), "%s", fault.message);
    free(database);
    return NULL;
}

static bool statement_failed(const struct statement *statement, struct bk_verdict *verdict)
{
    /* An error among the rows is left on the connection. */
    MYSQL *mysql = statement->database->mysql;
    unsigned own = libmariadb.mysql_stmt_errno(statement->prepared);
    return bk_verdict_explain(
        verdict, reason_for(statement->database, own ? own : libmariadb.mysql_errno(mysql)),
        "%s: %s", statement->name,
        own ? libmariadb.mysql_stmt_error(statement->prepared) : libmariadb.mysql_error(mysql));
}

static bool read_column_names(struct statement *statement, struct bk_verdict *verdict)
{
    size_t count = libmariadb.mysql_stmt_field_count(statement->prepared);
    MYSQL_RES *metadata =
        count <= MAX_COLUMNS ? libmariadb.mysql_stmt_result_metadata(statement->prepared) : NULL;
    if (!metadata)
        return bk_verdict_explain(verdict, REASON_SOURCE_BAD_REPLY,
                                  "%s: must be a SELECT of at most %d columns", statement->name,
                                  MAX_COLUMNS);
    statement->columns = mem_alloc(count * sizeof *statement->columns);
    statement->column_count = count;
    for (size_t i = 0; i < count; i++) {
        const MYSQL_FIELD *field = libmariadb.mysql_fetch_field_direct(metadata, (unsigned)i);
        char *name = mem_strdup(field->name);
        for (char *letter = name; *letter; letter++)
            *letter = (char)tolower((unsigned char)*letter);
        statement->columns[i].name = name;
        statement->columns[i].is_bits = field->type == MYSQL_TYPE_BIT;
    }
    libmariadb.mysql_free_result(metadata);
    return true;
}

static bool prepare(struct statement *statement, struct bk_verdict *verdict)
{
    const struct auth_query *query = statement->query;
    statement->database->step_began_ms = clock_monotonic_ms();
    if (libmariadb.mysql_stmt_prepare(statement->prepared, query->sql, strlen(query->sql)) != 0)
        return statement_failed(statement, verdict);
    if (libmariadb.mysql_stmt_param_count(statement->prepared) != query->count)
        return bk_verdict_explain(verdict, REASON_SOURCE_BAD_REPLY,
                                  "%s: has a bare ?, or a placeholder inside a longer string or a "
                                  "comment; build strings with CONCAT()",
                                  statement->name);
    return read_column_names(statement, verdict);
}

static void statement_free(void *context)
{
    struct statement *statement = context;
    if (!statement)
        return;
    if (statement->prepared)
        libmariadb.mysql_stmt_close(statement->prepared);
    for (size_t i = 0; i < statement->column_count; i++)
        free(statement->columns[i].name);
    free(statement->columns);
    free(statement);
}

static void *statement_prepare(void *context, const struct auth_query *query, const char *name,
                               struct bk_verdict *verdict)
{
    struct database *database = context;
    struct statement *statement = mem_alloc(sizeof *statement);
    *statement = (struct statement){ .database = database,
                                     .query = query,
                                     .name = name,
                                     .prepared = libmariadb.mysql_stmt_init(database->mysql) };
    if (statement->prepared && prepare(statement, verdict))
        return statement;
    statement_free(statement);
    return NULL;
}

static const char *statement_column(const void *context, size_t index)
{
    const struct statement *statement = context;
    return index < statement->column_count ? statement->columns[index].name : NULL;
}

static bool execute(struct statement *statement, struct bytes username, struct bytes client_id,
                    struct bk_verdict *verdict)
{
    MYSQL_BIND parameters[AUTH_MAX_PARAMETERS] = { 0 };
    for (size_t i = 0; i < statement->query->count; i++) {
        bool is_name = statement->query->parameters[i] == AUTH_PARAMETER_USERNAME;
        struct bytes value = is_name ? username : client_id;
        parameters[i] = (MYSQL_BIND){ .buffer_type = MYSQL_TYPE_STRING,
                                      .buffer = value.len ? (void *)value.ptr : "",
                                      .buffer_length = value.len };
    }
    MYSQL_BIND results[MAX_COLUMNS] = { 0 };
    for (size_t i = 0; i < statement->column_count; i++) {
        struct column *column = &statement->columns[i];
        results[i] = (MYSQL_BIND){ .buffer_type = MYSQL_TYPE_STRING,
                                   .buffer = column->value,
                                   .buffer_length = sizeof column->value,
                                   .length = &column->len,
                                   .is_null = &column->is_null };
    }

    MYSQL_STMT *prepared = statement->prepared;
    statement->database->step_began_ms = clock_monotonic_ms();
    if (libmariadb.mysql_stmt_bind_param(prepared, parameters) ||
        libmariadb.mysql_stmt_execute(prepared))
        return statement_failed(statement, verdict);
    if (libmariadb.mysql_stmt_field_count(prepared) != statement->column_count)
        return bk_verdict_explain(verdict, REASON_SOURCE_UNAVAILABLE,
                                  "%s: its columns have changed", statement->name);
    return !libmariadb.mysql_stmt_bind_result(prepared, results) ||
           statement_failed(statement, verdict);
}

static bool add_row(const struct statement *statement, struct json_object *rows,
                    struct bk_verdict *verdict)
{
    struct json_object *row = json_object_new_object();
    json_object_array_add(rows, row);
    for (size_t i = 0; i < statement->column_count; i++) {
        const struct column *column = &statement->columns[i];
        if (column->is_null)
            continue;
        if (column->len > sizeof column->value)
            return bk_verdict_explain(verdict, REASON_SOURCE_BAD_REPLY,
                                      "%s: %s is longer than %d bytes", statement->name,
                                      column->name, BK_DATABASE_MAX_VALUE_BYTES);
        if (column->is_bits && column->len == 1 && (uint8_t)column->value[0] <= 1)
            jsonx_set_text(row, column->name, column->value[0] ? "1" : "0");
        else
            jsonx_set(row, column->name,
                      json_object_new_string_len(column->value, (int)column->len));
    }
    return true;
}

static struct json_object *statement_run(void *context, struct bytes username,
                                         struct bytes client_id, size_t max_rows,
                                         struct bk_verdict *verdict)
{
    struct statement *statement = context;
    struct json_object *rows = json_object_new_array();
    bool valid = execute(statement, username, client_id, verdict);
    while (valid && json_object_array_length(rows) < max_rows) {
        int status = libmariadb.mysql_stmt_fetch(statement->prepared);
        if (status == MYSQL_NO_DATA)
            break;
        valid = status == 0 || status == MYSQL_DATA_TRUNCATED
                    ? add_row(statement, rows, verdict)
                    : statement_failed(statement, verdict);
    }
    if (valid && (!libmariadb.mysql_stmt_free_result(statement->prepared) ||
                  statement_failed(statement, verdict)))
        return rows;
    json_object_put(rows);
    return NULL;
}

const struct bk_database_type bk_mysql_database = {
    .open = database_open,
    .close = database_close,
    .prepare = statement_prepare,
    .release = statement_free,
    .column = statement_column,
    .run = statement_run,
};
