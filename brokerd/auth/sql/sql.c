/* Logins looked up in a database. The pool of connections is the pool of workers: each keeps
 * one, with both queries prepared. */
#include <stdlib.h>

#include "brokerd/auth/source/grants.h"
#include "brokerd/auth/sql/database.h"
#include "brokerd/auth/sql/sql_password.h"
#include "common/access/password.h"
#include "common/base/mem.h"
#include "common/text/jsonx.h"
#include "proto-ipc/model/base/model.h"

struct connection {
    const struct auth_config *config; /* a reference: the statements borrow from it */
    const struct bk_database_type *type;
    void *database;
    void *password_query;
    void *acl_query; /* NULL for none */
    const char *password_column;
};

static void close_connection(void *context)
{
    struct connection *connection = context;
    connection->type->release(connection->password_query);
    connection->type->release(connection->acl_query);
    connection->type->close(connection->database);
    model_unref(connection->config);
    free(connection);
}

static bool has_column(const struct connection *connection, const void *statement,
                       const char *wanted)
{
    const char *name = NULL;
    for (size_t i = 0;
         (name = connection->type->column(statement, i)) && strcmp(name, wanted) != 0;)
        i++;
    return name != NULL;
}

/* The column that is named for it, or else the only one that could be it. Guessing among several
 * might make a user's name its password. */
static const char *find_password_column(const struct connection *connection)
{
    const void *statement = connection->password_query;
    if (has_column(connection, statement, "password_hash"))
        return "password_hash";
    if (has_column(connection, statement, "password"))
        return "password";
    const char *found = NULL;
    const char *name = NULL;
    for (size_t i = 0; (name = connection->type->column(statement, i)); i++) {
        if (strcmp(name, "salt") == 0 || strcmp(name, "is_superuser") == 0 ||
            strcmp(name, "iterations") == 0)
            continue;
        if (found)
            return NULL;
        found = name;
    }
    return found;
}

static bool prepare_queries(struct connection *connection, struct bk_verdict *verdict)
{
    const struct auth_sql *config = &connection->config->sql;
    connection->password_query = connection->type->prepare(
        connection->database, &config->password_query, "passwordQuery", verdict);
    if (!connection->password_query)
        return false;
    connection->password_column = find_password_column(connection);
    if (!connection->password_column)
        return bk_verdict_explain(verdict, REASON_SOURCE_BAD_REPLY,
                                  "passwordQuery: must return a column password or password_hash");
    if (!config->acl_query.sql)
        return true;

    void *rules =
        connection->type->prepare(connection->database, &config->acl_query, "aclQuery", verdict);
    connection->acl_query = rules;
    if (!rules)
        return false;
    return (has_column(connection, rules, "action") &&
            has_column(connection, rules, "permission") &&
            has_column(connection, rules, "topic")) ||
           bk_verdict_explain(verdict, REASON_SOURCE_BAD_REPLY,
                              "aclQuery: must return the columns action, permission and topic");
}

static struct connection *connection_open(const struct auth_config *config,
                                          struct bk_verdict *verdict)
{
    struct connection *connection = mem_zalloc(sizeof *connection);
    connection->config = model_ref(config);
    connection->type =
        config->backend == AUTH_POSTGRES ? &bk_postgres_database : &bk_mysql_database;
    connection->database = connection->type->open(config, verdict);
    if (connection->database && prepare_queries(connection, verdict))
        return connection;
    close_connection(connection);
    return NULL;
}

static bool check_row(const struct connection *connection, struct json_object *row,
                      struct bytes password, struct bk_verdict *verdict)
{
    const struct auth_sql *config = &connection->config->sql;
    if (!row)
        return bk_verdict_pass_on(verdict, REASON_UNKNOWN_USER);
    struct json_object *own_iterations = jsonx_get(row, "iterations");
    int64_t iterations =
        own_iterations ? json_object_get_int64(own_iterations) : (int64_t)config->iterations;
    const struct bk_sql_password stored = {
        .stored = jsonx_bytes(jsonx_get(row, connection->password_column)),
        .salt = jsonx_bytes(jsonx_get(row, "salt")),
        .iterations =
            iterations > 0 && iterations <= PASSWORD_MAX_ITERATIONS ? (uint32_t)iterations : 0,
    };
    if (!bk_sql_password_check(config, &stored, password, verdict))
        return false;
    if (bk_grants_is_superuser(jsonx_get(row, "is_superuser")))
        bk_verdict_grant(verdict, acl_superuser());
    return true;
}

static bool check_password(const struct connection *connection, const struct bk_login *login,
                           struct bk_verdict *verdict)
{
    struct json_object *rows = connection->type->run(connection->password_query, login->username,
                                                     login->client_id, 1, verdict);
    bool right =
        rows && check_row(connection, json_object_array_get_idx(rows, 0), login->password, verdict);
    json_object_put(rows);
    return right;
}

static bool read_rules(const struct connection *connection, struct bytes name,
                       struct bytes client_id, struct bk_verdict *verdict)
{
    if (!connection->acl_query || acl_is_superuser(rights_acl(verdict->rights)))
        return true;
    /* One row more than a list can hold, so that too many fail instead of being cut short. */
    struct json_object *rows =
        connection->type->run(connection->acl_query, name, client_id, ACL_MAX_RULES + 1, verdict);
    struct fault fault;
    struct acl *acl = NULL;
    bool valid =
        rows && (bk_grants_read_rules(rows, &acl, &fault) ||
                 bk_verdict_explain(verdict, REASON_SOURCE_BAD_REPLY, "aclQuery%s", fault.message));
    bk_verdict_grant(verdict, acl);
    json_object_put(rows);
    return valid;
}

/* Some faults, such as a missing privilege, show only when a query runs. */
static bool probe(const struct connection *connection, struct bk_verdict *verdict)
{
    void *const statements[] = { connection->password_query, connection->acl_query };
    for (size_t i = 0; i < ARRAY_LEN(statements) && statements[i]; i++) {
        struct json_object *rows =
            connection->type->run(statements[i], bytes_of(NULL, 0), bytes_of(NULL, 0), 1, verdict);
        if (!rows)
            return false;
        json_object_put(rows);
    }
    return true;
}

/* A certificate has proved its name already, and needs only its rules. */
static bool log_in(const struct connection *connection, const struct bk_login *login,
                   struct bk_verdict *verdict)
{
    bool certified = login->certificate_name.len > 0;
    struct bytes name = certified ? login->certificate_name : login->username;
    verdict->name = bytes_dup(name);
    return (certified || check_password(connection, login, verdict)) &&
           read_rules(connection, name, login->client_id, verdict);
}

static bool ask_once(const struct bk_question *question, void **kept, struct bk_verdict *verdict)
{
    if (!*kept)
        *kept = connection_open(question->config, verdict);
    if (!*kept)
        return false;
    bool admits =
        question->is_probe ? probe(*kept, verdict) : log_in(*kept, &question->login, verdict);
    if (bk_refusal_is_failure(verdict->refusal)) {
        close_connection(*kept);
        *kept = NULL;
    }
    return admits;
}

static bool ask(const struct bk_question *question, void **kept, struct bk_verdict *verdict)
{
    bool was_idle = *kept != NULL;
    if (ask_once(question, kept, verdict))
        return true;
    /* The server may have closed it meanwhile, or been restarted. */
    if (!was_idle || verdict->refusal != REASON_SOURCE_UNAVAILABLE || question->abandoned)
        return false;
    bk_verdict_deinit(verdict);
    return ask_once(question, kept, verdict);
}

const struct bk_source_type bk_sql_source = {
    .source = BK_SOURCE_SQL,
    .workers = 8,
    .queue_per_worker = 512,
    .ask = ask,
    .close_connection = close_connection,
};
