/* A batch is one INSERT, and so one transaction. */
#include "brokerd/sink/target/mysql.h"

#include <errmsg.h>
#include <mysqld_error.h>
#include <stdlib.h>

#include "brokerd/sink/target/statement.h"
#include "brokerd/sql/mariadb.h"
#include "common/base/mem.h"
#include "common/platform/library.h"

#define FUNCTIONS(X)         \
    X(mysql_close)           \
    X(mysql_error)           \
    X(mysql_fetch_row)       \
    X(mysql_free_result)     \
    X(mysql_query)           \
    X(mysql_stmt_bind_param) \
    X(mysql_stmt_close)      \
    X(mysql_stmt_errno)      \
    X(mysql_stmt_error)      \
    X(mysql_stmt_execute)    \
    X(mysql_stmt_init)       \
    X(mysql_stmt_prepare)    \
    X(mysql_stmt_sqlstate)   \
    X(mysql_store_result)
LIBRARY(libmariadb, FUNCTIONS);

/* Without a strict mode, the server cuts a value that does not fit, and reports success. */
#define SETUP                                                                        \
    "SET time_zone = '+00:00', sql_mode = TRIM(LEADING ',' FROM CONCAT(@@sql_mode, " \
    "',STRICT_ALL_TABLES'))"

enum {
    MAX_PACKET_BYTES = 2 * QUERY_MAX_OUTPUT_BYTES,
    PACKET_HEAD_BYTES = 64,
    MYSQL_CHECK_VIOLATED = 3819, /* MariaDB's headers give the number no name */
};

struct target {
    const struct sink_config *config;
    MYSQL *mysql;
    size_t max_packet_bytes; /* the server hangs up on more */
    MYSQL_STMT *insert;
    size_t insert_rows;
};

static bool run(struct target *target, const char *sql, struct fault *fault)
{
    return libmariadb.mysql_query(target->mysql, sql) == 0 ||
           fault_set(fault, FAULT_UNAVAILABLE, "%s", libmariadb.mysql_error(target->mysql));
}

static bool read_max_packet(struct target *target, struct fault *fault)
{
    if (!run(target, "SELECT @@max_allowed_packet", fault))
        return false;
    MYSQL_RES *result = libmariadb.mysql_store_result(target->mysql);
    MYSQL_ROW row = result ? libmariadb.mysql_fetch_row(result) : NULL;
    target->max_packet_bytes = row && row[0] ? strtoul(row[0], NULL, 10) : 0;
    libmariadb.mysql_free_result(result);
    return target->max_packet_bytes ||
           fault_set(fault, FAULT_UNAVAILABLE, "the server does not tell its max_allowed_packet");
}

static void close_target(void *context)
{
    struct target *target = context;
    if (target->insert)
        libmariadb.mysql_stmt_close(target->insert);
    libmariadb.mysql_close(target->mysql);
    free(target);
}

static void *open_target(struct bk_target_setup setup, struct fault *fault)
{
    if (!library_load(&libmariadb.library, fault))
        return NULL;
    struct bk_mariadb link;
    if (!bk_mariadb_connect(&link, &setup.config->mysql->dsn,
                            (uint32_t)setup.config->timeout_s * 1000, MAX_PACKET_BYTES, fault))
        return NULL;
    struct target *target = mem_alloc(sizeof *target);
    *target = (struct target){ .config = setup.config, .mysql = link.mysql };
    if (run(target, SETUP, fault) && read_max_packet(target, fault))
        return target;
    close_target(target);
    return NULL;
}

static enum bk_send_outcome failed(struct target *target, struct bk_batch *batch,
                                   struct fault *fault)
{
    unsigned error = libmariadb.mysql_stmt_errno(target->insert);
    struct bytes class = bytes_of(libmariadb.mysql_stmt_sqlstate(target->insert), 2);
    fault_format(fault, FAULT_UNAVAILABLE, "%s", libmariadb.mysql_stmt_error(target->insert));
    if (error == ER_DUP_ENTRY && batch->count == 1) {
        batch->duplicates = 1;
        return BK_SEND_TAKEN;
    }
    /* A value that its column cannot hold, a constraint, a trigger. */
    if (bytes_equal(class, BYTES("22")) || bytes_equal(class, BYTES("23")) ||
        bytes_equal(class, BYTES("45")) || error == WARN_DATA_TRUNCATED ||
        error == ER_TRUNCATED_WRONG_VALUE_FOR_FIELD || error == ER_NO_PARTITION_FOR_GIVEN_VALUE ||
        error == ER_TOO_BIG_ROWSIZE || error == MYSQL_CHECK_VIOLATED)
        return BK_SEND_REJECTED;
    /* It cannot be prepared; a replica, which only reads; a deadlock. */
    if (!target->insert_rows || bytes_equal(class, BYTES("25")) || bytes_equal(class, BYTES("40")))
        return BK_SEND_UNAVAILABLE;
    /* The connection broke, or one end gave up waiting. */
    bool is_unanswered = (error >= CR_MIN_ERROR && error <= CR_MAX_ERROR) ||
                         bytes_equal(class, BYTES("08")) || bytes_equal(class, BYTES("70"));
    return is_unanswered ? BK_SEND_UNANSWERED : BK_SEND_DOUBTFUL;
}

static bool prepare(struct target *target, size_t row_count)
{
    if (target->insert_rows == row_count)
        return true;
    if (target->insert)
        libmariadb.mysql_stmt_close(target->insert);
    target->insert = mem_checked(libmariadb.mysql_stmt_init(target->mysql));
    char *sql = bk_statement_insert(target->config, row_count);
    bool prepared = libmariadb.mysql_stmt_prepare(target->insert, sql, strlen(sql)) == 0;
    target->insert_rows = prepared ? row_count : 0;
    free(sql);
    return prepared;
}

static enum enum_field_types type_of(struct query_value value)
{
    return value.type == QUERY_NULL    ? MYSQL_TYPE_NULL
           : value.type == QUERY_BYTES ? MYSQL_TYPE_BLOB
                                       : MYSQL_TYPE_STRING;
}

static bool execute(struct target *target, const struct bk_batch *batch)
{
    static const char truths[] = { 0, 1 };
    MYSQL_BIND *values =
        mem_alloc(batch->count * target->config->query.column_count * sizeof *values);
    MYSQL_BIND *next = values;
    for (size_t i = 0; i < batch->count; i++) {
        for (struct bytes rest = buf_bytes(&batch->rows[i]->body); rest.len; next++) {
            struct query_value value = bk_output_next_value(&rest);
            *next = (MYSQL_BIND){ .buffer_type = type_of(value),
                                  .buffer = (void *)value.text.ptr,
                                  .buffer_length = value.text.len };
            if (value.type == QUERY_BOOLEAN) /* a BIT column would take a text's bits */
                *next = (MYSQL_BIND){ .buffer_type = MYSQL_TYPE_TINY,
                                      .buffer = (void *)&truths[*value.text.ptr == 't'] };
        }
    }
    bool done = !libmariadb.mysql_stmt_bind_param(target->insert, values) &&
                libmariadb.mysql_stmt_execute(target->insert) == 0;
    free(values);
    return done;
}

/* A trial's transaction is never committed, and ends with the connection. */
static enum bk_send_outcome send_batch(void *context, struct bk_batch *batch, struct fault *fault)
{
    struct target *target = context;
    size_t size = PACKET_HEAD_BYTES;
    for (size_t i = 0; i < batch->count; i++)
        size += batch->rows[i]->body.len; /* which spends more on a value than the protocol does */
    if (size > target->max_packet_bytes) {
        fault_format(fault, FAULT_TOO_LARGE, "the row exceeds the server's max_allowed_packet");
        return BK_SEND_REJECTED;
    }
    if ((batch->setup && !run(target, batch->setup, fault)) ||
        (batch->is_trial && !run(target, "START TRANSACTION", fault)))
        return BK_SEND_UNAVAILABLE;
    return prepare(target, batch->count) && execute(target, batch) ? BK_SEND_TAKEN
                                                                   : failed(target, batch, fault);
}

const struct bk_target_type bk_mysql_target = { .connects = true,
                                                .undoes_trials = true,
                                                .open = open_target,
                                                .send = send_batch,
                                                .close = close_target };
