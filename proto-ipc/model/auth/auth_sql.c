#include "proto-ipc/model/auth/auth_sql.h"

#include <stdlib.h>

#include "common/access/password.h"
#include "common/base/mem.h"
#include "proto-ipc/model/auth/auth_fields.h"
#include "proto-ipc/model/auth/postgres_url.h"

#define invalid(fault, ...) fault_set(fault, FAULT_INVALID_INPUT, __VA_ARGS__)

enum { EMQX_ITERATIONS = 4096 };

/* The length of the placeholder that text starts with, or 0. Queries written for EMQX often put it
 * in quotes, which then belong to it. */
static size_t placeholder_at(const char *text, enum auth_parameter *parameter)
{
    static const char *const names[] = { "${username}", "${clientid}" };
    size_t quotes = *text == '\'' || *text == '"';
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        size_t len = strlen(names[i]);
        if (strncmp(text + quotes, names[i], len) == 0 && (!quotes || text[1 + len] == *text)) {
            *parameter = (enum auth_parameter)i;
            return len + 2 * quotes;
        }
    }
    return 0;
}

/* Parameters are compared exactly. Under MySQL's usual collations "DEV", "dév" and "dev " would all
 * find dev's password, and then have another name's $u, sessions and bans. So would PostgreSQL's
 * citext and char(n) for some of them. */
static bool read_query(const struct field *field, struct json_object *object, void *place,
                       struct fault *fault)
{
    struct auth_query *query = place;
    const struct auth_config *config = (const void *)((const char *)place - field->offset);
    const char *key = field->key;
    const char *at = "";
    struct buf text = { 0 };
    bool valid = jsonx_read_text(object, key, &at, fault);
    while (valid && *at) {
        enum auth_parameter parameter = AUTH_PARAMETER_USERNAME;
        size_t len = placeholder_at(at, &parameter);
        if (!len && strncmp(at, "${", 2) == 0) {
            valid = invalid(fault, "%s: the placeholders are ${username} and ${clientid}", key);
        } else if (!len) {
            buf_printf(&text, "%c", *at++);
        } else if (query->count == AUTH_MAX_PARAMETERS) {
            valid = invalid(fault, "%s: has more than %d placeholders", key, AUTH_MAX_PARAMETERS);
        } else {
            query->parameters[query->count++] = parameter;
            if (config->backend == AUTH_POSTGRES)
                buf_printf(&text, "CAST($%zu AS text)", query->count);
            else
                buf_printf(&text, "CAST(? AS BINARY)");
            at += len;
        }
    }
    query->sql = (char *)text.ptr;
    return valid;
}

static void free_query(const struct field *field, void *place)
{
    (void)field;
    struct auth_query *query = place;
    free(query->sql);
    *query = (struct auth_query){ 0 };
}

static const struct field_type FIELD_QUERY = { JSON_TYPE(string), read_query, NULL, free_query };

static bool reads_client_id(const struct auth_query *query)
{
    for (size_t i = 0; i < query->count; i++) {
        if (query->parameters[i] == AUTH_PARAMETER_CLIENT_ID)
            return true;
    }
    return false;
}

static bool finish(void *value, struct fault *fault)
{
    struct auth_config *config = value;
    struct auth_sql *sql = &config->sql;
    sql->reads_client_id =
        reads_client_id(&sql->password_query) || reads_client_id(&sql->acl_query);
    if (!sql->iterations)
        sql->iterations = EMQX_ITERATIONS;
    bool valid = config->backend == AUTH_POSTGRES ? postgres_url_check(sql->dsn_text, fault)
                                                  : dsn_parse(&sql->dsn, sql->dsn_text, fault);
    return valid || fault_within(fault, "dsn: ");
}

static void release(void *value)
{
    dsn_deinit(&((struct auth_config *)value)->sql.dsn);
}

static const char *const hashes[] = { "plain", "sha256", "sha512", "bcrypt", "pbkdf2", NULL };
static const char *const salts[] = { "prefix", "suffix", "disable", NULL };
static const char *const digests[] = { "sha256", "sha512", "sha1", NULL };

static const struct field fields[] = {
    { AUTH_FIELD("dsn", STRING, sql.dsn_text), .required = true },
    { AUTH_FIELD("passwordQuery", QUERY, sql.password_query), .required = true },
    { AUTH_FIELD("aclQuery", QUERY, sql.acl_query) },
    { AUTH_FIELD("passwordHash", CHOICE, sql.hash), .choices = hashes,
      .initial = AUTH_HASH_SHA256 },
    { AUTH_FIELD("saltPosition", CHOICE, sql.salt_position), .choices = salts },
    { AUTH_FIELD("digest", NAME, sql.digest), .choices = digests },
    { AUTH_FIELD("iterations", NUMBER, sql.iterations), .initial = EMQX_ITERATIONS,
      .max = PASSWORD_MAX_ITERATIONS },
    { AUTH_CACHE_FIELD },
    { AUTH_TIMEOUT_FIELD },
    { 0 },
};

const struct schema auth_sql_schema = {
    .fields = fields,
    .size = sizeof(struct auth_config),
    .finish = finish,
    .release = release,
};
