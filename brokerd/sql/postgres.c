/* libpq has no time-out for a statement, so results are awaited here. Nothing is prepared by name,
 * which a pooler such as PgBouncer could not follow. */
#include "brokerd/sql/postgres.h"

#include <ctype.h>
#include <libpq-fe.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/platform/file.h"
#include "common/platform/library.h"
#include "common/platform/wait.h"
#include "proto-ipc/model/auth/dsn.h"

/* clang-format off */
#define FUNCTIONS(X) \
    X(PQclear) X(PQcmdTuples) X(PQconnectdbParams) X(PQconninfoFree) X(PQconninfoParse) \
    X(PQconsumeInput) X(PQerrorMessage) X(PQfinish) X(PQflush) X(PQfname) X(PQfreemem) \
    X(PQftype) X(PQgetisnull) X(PQgetResult) X(PQgetvalue) X(PQisBusy) X(PQnfields) \
    X(PQresultErrorField) X(PQresultErrorMessage) X(PQresultStatus) X(PQsendQueryParams) \
    X(PQsetnonblocking) X(PQsetNoticeProcessor) X(PQsetSingleRowMode) X(PQsocket) X(PQstatus) \
    X(PQunescapeBytea)
/* clang-format on */
LIBRARY(libpq, FUNCTIONS);

/* From the catalogue pg_type; they never change. */
enum { BOOLEAN_OID = 16, BYTEA_OID = 17, PADDED_TEXT_OID = 1042 };

struct bk_postgres {
    PGconn *link;
    uint32_t timeout_ms;
};

/* libpq's messages go on with hints, on further lines. */
static bool fail(struct fault *fault, const char *message)
{
    return fault_set(fault, FAULT_UNAVAILABLE, "%.*s", (int)strcspn(message, "\n"), message);
}

/* Otherwise they are printed to the standard error. */
static void ignore_notice(void *context, const char *message)
{
    (void)context, (void)message;
}

/* "" unless the URI gives it. */
static const char *option_of(const PQconninfoOption *options, const char *keyword)
{
    while (options->keyword && strcmp(options->keyword, keyword) != 0)
        options++;
    return options->keyword && options->val ? options->val : "";
}

static bool holds_revocation_list(const char *path)
{
    BIO *file = BIO_new_file(path, "r");
    X509_CRL *list = file ? PEM_read_bio_X509_CRL(file, NULL, NULL, "") : NULL;
    bool holds = list != NULL;
    X509_CRL_free(list);
    BIO_free(file);
    ERR_clear_error();
    return holds;
}

/* libpq would go on without the check that such a file is for, and say nothing. From version 16 on,
 * "system" stands for the system's authorities. */
static bool check_files(const PQconninfoOption *options, struct fault *fault)
{
    const char *authorities = option_of(options, "sslrootcert");
    const char *revoked = option_of(options, "sslcrl");
    if (*authorities && strcmp(authorities, "system") != 0 && !file_exists(authorities))
        return fault_set(fault, FAULT_UNAVAILABLE, "sslrootcert: there is no file %s", authorities);
    return !*revoked || holds_revocation_list(revoked) ||
           fault_set(fault, FAULT_UNAVAILABLE, "sslcrl: cannot read a CRL in PEM from %s", revoked);
}

/* *sslmode is for a URI that names none: libpq's own default trusts whoever answers. A Unix socket
 * ignores it. */
static bool examine_url(const char *url, const char **sslmode, struct fault *fault)
{
    PQconninfoOption *options = libpq.PQconninfoParse(url, NULL);
    if (!options) /* libpq's complaint would quote it, password and all */
        return fail(fault, "libpq cannot read the connection URI");
    *sslmode = dsn_host_is_local(option_of(options, "host")) ? "prefer" : "verify-full";
    bool usable = check_files(options, fault);
    libpq.PQconninfoFree(options);
    return usable;
}

/* Without this the server would go on with a statement that was given up, for a lock say, and each
 * new try would take another of its connections. */
static bool limit_statements(struct bk_postgres *connection, struct fault *fault)
{
    char sql[64];
    (void)snprintf(sql, sizeof sql, "SET statement_timeout = %u", (unsigned)connection->timeout_ms);
    struct json_object *none =
        bk_postgres_run(connection, &(struct bk_postgres_statement){ .sql = sql }, fault);
    bool done = none != NULL;
    json_object_put(none);
    return done;
}

/* Whoever has not asked for verification is told how to set it up, or to do without. */
static void fail_to_connect(const char *message, bool verifies_unasked, struct fault *fault)
{
    int len = (int)strcspn(message, "\n");
    bool is_tls = verifies_unasked && (strstr(message, "SSL") || strstr(message, "certificate"));
    fault_format(fault, FAULT_UNAVAILABLE, "%s%.*s",
                 is_tls ? "the DSN needs sslrootcert=FILE, or sslmode=disable: " : "", len,
                 message);
}

struct bk_postgres *bk_postgres_open(const char *url, uint32_t timeout_ms, struct fault *fault)
{
    const char *sslmode = "";
    if (!library_load(&libpq.library, fault) || !examine_url(url, &sslmode, fault))
        return NULL;
    char seconds[16];
    (void)snprintf(seconds, sizeof seconds, "%u", (unsigned)(timeout_ms + 999) / 1000);
    /* The URI overrides what stands before it. Where Kerberos is set up, its encryption would take
     * the place of TLS, whatever sslmode says. Without some sslpassword, an encrypted key would be
     * asked about at the terminal. */
    const char *const keys[] = { "sslmode",
                                 "dbname",
                                 "gssencmode",
                                 "sslpassword",
                                 "connect_timeout",
                                 "client_encoding",
                                 "fallback_application_name",
                                 NULL };
    const char *const values[] = { sslmode, url,    "disable",       "none",
                                   seconds, "UTF8", "elxmqttbroker", NULL };

    struct bk_postgres *connection = mem_alloc(sizeof *connection);
    *connection = (struct bk_postgres){ libpq.PQconnectdbParams(keys, values, true), timeout_ms };
    PGconn *link = connection->link;
    libpq.PQsetNoticeProcessor(link, ignore_notice, NULL);
    if (libpq.PQstatus(link) != CONNECTION_OK || libpq.PQsetnonblocking(link, true) != 0)
        fail_to_connect(libpq.PQerrorMessage(link),
                        strcmp(sslmode, "verify-full") == 0 && !strstr(url, "sslmode="), fault);
    else if (limit_statements(connection, fault))
        return connection;
    bk_postgres_close(connection);
    return NULL;
}

void bk_postgres_close(struct bk_postgres *connection)
{
    if (connection)
        libpq.PQfinish(connection->link);
    free(connection);
}

/* Until PQgetResult() would not block. */
static bool await_result(PGconn *link, int64_t deadline_ms, struct fault *fault)
{
    for (;;) {
        int64_t left_ms = deadline_ms - clock_monotonic_ms();
        if (left_ms <= 0)
            return fail(fault, "the server did not answer in time");
        int unsent = libpq.PQflush(link);
        if (unsent < 0)
            return fail(fault, libpq.PQerrorMessage(link));
        if (!libpq.PQisBusy(link))
            return true;
        wait_for_socket((uv_os_sock_t)libpq.PQsocket(link), unsent, (int)left_ms);
        if (!libpq.PQconsumeInput(link))
            return fail(fault, libpq.PQerrorMessage(link));
    }
}

static char *column_name(const PGresult *result, int column)
{
    char *name = mem_strdup(libpq.PQfname(result, column));
    for (char *letter = name; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return name;
}

static struct json_object *read_value(const PGresult *result, int column)
{
    const char *text = libpq.PQgetvalue(result, 0, column);
    Oid type = libpq.PQftype(result, column);
    if (type == BOOLEAN_OID)
        return json_object_new_string(*text == 't' ? "1" : "0");
    size_t len = strlen(text);
    while (type == PADDED_TEXT_OID && len && text[len - 1] == ' ')
        len--;
    if (type != BYTEA_OID)
        return json_object_new_string_len(text, (int)len);
    unsigned char *data = libpq.PQunescapeBytea((const unsigned char *)text, &len);
    if (!data)
        abort(); /* out of memory */
    struct json_object *value = json_object_new_string_len((const char *)data, (int)len);
    libpq.PQfreemem(data);
    return value;
}

static struct json_object *read_row(const PGresult *result)
{
    struct json_object *row = json_object_new_object();
    for (int column = 0; column < libpq.PQnfields(result); column++) {
        char *name = column_name(result, column);
        if (!libpq.PQgetisnull(result, 0, column))
            jsonx_set(row, name, read_value(result, column));
        free(name);
    }
    return row;
}

static bool take_result(const PGresult *result, const struct bk_postgres_statement *statement,
                        struct json_object *rows, struct fault *fault)
{
    switch (libpq.PQresultStatus(result)) {
    case PGRES_SINGLE_TUPLE:
        if (json_object_array_length(rows) < statement->max_rows)
            json_object_array_add(rows, read_row(result));
        return true;
    case PGRES_TUPLES_OK: /* comes last, without a row */
        for (int column = 0; statement->columns && column < libpq.PQnfields(result); column++)
            text_list_add(statement->columns, column_name(result, column));
        return true;
    case PGRES_COMMAND_OK:
        return true;
    default: {
        const char *message = libpq.PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
        message = message ? message : libpq.PQresultErrorMessage(result);
        return fail(fault, *message ? message : "the statement is empty, or a COPY");
    }
    }
}

static void note_status(PGresult *result, struct bk_postgres_status *status)
{
    const char *state = libpq.PQresultErrorField(result, PG_DIAG_SQLSTATE);
    bytes_copy_text(status->state, sizeof status->state, bytes_str(state));
    status->changed_rows = strtoull(libpq.PQcmdTuples(result), NULL, 10);
}

/* An error is followed by the end of the statement, and only then may another be sent. */
static bool await_end(PGconn *link, int64_t deadline_ms)
{
    struct fault ignored;
    if (!await_result(link, deadline_ms, &ignored))
        return false;
    PGresult *result = libpq.PQgetResult(link);
    libpq.PQclear(result);
    return !result;
}

struct json_object *bk_postgres_run(struct bk_postgres *connection,
                                    const struct bk_postgres_statement *statement,
                                    struct fault *fault)
{
    PGconn *link = connection->link;
    int64_t deadline_ms = clock_monotonic_ms() + connection->timeout_ms;
    struct bk_postgres_status *status = statement->status;
    if (status)
        *status = (struct bk_postgres_status){ 0 };
    bool valid = (libpq.PQsendQueryParams(link, statement->sql, (int)statement->value_count, NULL,
                                          statement->values, NULL, NULL, 0) &&
                  libpq.PQsetSingleRowMode(link)) ||
                 fail(fault, libpq.PQerrorMessage(link));
    struct json_object *rows = json_object_new_array();
    while (valid && await_result(link, deadline_ms, fault)) {
        PGresult *result = libpq.PQgetResult(link);
        if (!result)
            return rows;
        valid = take_result(result, statement, rows, fault);
        if (status)
            note_status(result, status);
        libpq.PQclear(result);
    }
    if (status && *status->state && !await_end(link, deadline_ms))
        *status->state = 0;
    json_object_put(rows);
    return NULL;
}
