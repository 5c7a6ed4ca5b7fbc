#include "proto-ipc/model/auth.h"

#include <ctype.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <stdlib.h>

#include "common/access/password.h"
#include "common/base/mem.h"
#include "common/text/base64.h"
#include "common/text/jsonx.h"
#include "proto-ipc/model/checks.h"
#include "proto-ipc/model/model.h"

enum {
    DEFAULT_TIMEOUT_S = 5,
    DEFAULT_CACHE_S = 0,
    MAX_TIMEOUT_S = 30,
    MAX_CACHE_S = 86400,
    EMQX_ITERATIONS = 4096,
    MAX_PAIRS = 64,
};

#define invalid(fault, ...) fault_set(fault, FAULT_INVALID_INPUT, __VA_ARGS__)

static const char *const backend_names[] = { "builtin", "mysql", "mariadb", "jwt", "http", NULL };

/* Forms send an empty text for a field that was left blank, so that reads as absent. */
static const char *text_at(struct json_object *section, const char *key)
{
    struct bytes text = jsonx_bytes(jsonx_get(section, key));
    return text.len ? (const char *)text.ptr : NULL;
}

static char *copy_at(struct json_object *section, const char *key)
{
    const char *text = text_at(section, key);
    return text ? mem_strdup(text) : NULL;
}

static bool require_text(struct json_object *section, const char *key, struct fault *fault)
{
    return text_at(section, key) || invalid(fault, "%s: is required", key);
}

static bool read_choice(struct json_object *section, const char *key, const char *const names[],
                        int *out, struct fault *fault)
{
    return !text_at(section, key) || jsonx_read_enum(section, key, names, out, fault);
}

static bool read_timing(struct auth_config *config, struct json_object *section,
                        struct fault *fault)
{
    uint64_t cache_s = DEFAULT_CACHE_S;
    if (!jsonx_read_uint(section, "cacheSeconds", 0, MAX_CACHE_S, &cache_s, fault))
        return false;
    config->cache_ms = (uint32_t)cache_s * 1000;

    double timeout_s = json_object_get_double(jsonx_get(section, "timeoutSeconds"));
    if (timeout_s == 0)
        return true;
    if (!(timeout_s >= 0.1 && timeout_s <= MAX_TIMEOUT_S))
        return invalid(fault, "timeoutSeconds: must be from 0.1 to %d", MAX_TIMEOUT_S);
    config->timeout_ms = (uint32_t)(timeout_s * 1000);
    return true;
}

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

/* Parameters are compared as bytes. Under the usual collations "DEV", "dév" and "dev " would all
 * find dev's password, and then have another name's $u, sessions and bans. */
static bool read_query(struct auth_sql *sql, struct auth_query *query, struct json_object *section,
                       const char *key, struct fault *fault)
{
    struct buf text = { 0 };
    bool valid = true;
    for (const char *at = text_at(section, key); valid && at && *at;) {
        enum auth_parameter parameter = AUTH_PARAMETER_USERNAME;
        size_t len = placeholder_at(at, &parameter);
        if (!len && strncmp(at, "${", 2) == 0) {
            valid = invalid(fault, "%s: the placeholders are ${username} and ${clientid}", key);
        } else if (!len) {
            buf_printf(&text, "%c", *at++);
        } else if (query->count == AUTH_MAX_PARAMETERS) {
            valid = invalid(fault, "%s: has more than %d placeholders", key, AUTH_MAX_PARAMETERS);
        } else {
            buf_printf(&text, "CAST(? AS BINARY)");
            query->parameters[query->count++] = parameter;
            sql->reads_client_id |= parameter == AUTH_PARAMETER_CLIENT_ID;
            at += len;
        }
    }
    query->sql = (char *)text.ptr;
    return valid;
}

static bool read_sql(struct auth_config *config, struct json_object *section, struct fault *fault)
{
    static const char *const hashes[] = { "plain", "sha256", "sha512", "bcrypt", "pbkdf2", NULL };
    static const char *const salts[] = { "prefix", "suffix", "disable", NULL };
    static const char *const digests[] = { "sha256", "sha512", "sha1", NULL };
    struct auth_sql *sql = &config->sql;
    int hash = AUTH_HASH_SHA256;
    int salt = AUTH_SALT_PREFIX;
    int digest = 0;
    uint64_t iterations = 0;
    if (!require_text(section, "dsn", fault) || !require_text(section, "passwordQuery", fault) ||
        !read_query(sql, &sql->password_query, section, "passwordQuery", fault) ||
        !read_query(sql, &sql->acl_query, section, "aclQuery", fault) ||
        !read_choice(section, "passwordHash", hashes, &hash, fault) ||
        !read_choice(section, "saltPosition", salts, &salt, fault) ||
        !read_choice(section, "digest", digests, &digest, fault) ||
        !jsonx_read_uint(section, "iterations", 0, PASSWORD_MAX_ITERATIONS, &iterations, fault))
        return false;
    sql->hash = (enum auth_hash)hash;
    sql->salt_position = (enum auth_salt)salt;
    sql->digest = digests[digest];
    sql->iterations = iterations ? (uint32_t)iterations : EMQX_ITERATIONS;
    if (!dsn_parse(&sql->dsn, text_at(section, "dsn"), fault))
        return fault_within(fault, "dsn: ");
    return read_timing(config, section, fault);
}

static bool read_pairs(struct auth_pairs *pairs, struct json_object *section, const char *key,
                       struct fault *fault)
{
    struct json_object *object = jsonx_get(section, key);
    if (!object)
        return true;
    if (json_object_object_length(object) > MAX_PAIRS)
        return invalid(fault, "%s: has more than %d entries", key, MAX_PAIRS);
    pairs->items = mem_alloc(MAX_PAIRS * sizeof *pairs->items);
    json_object_object_foreach (object, name, value) {
        if (!value || json_object_is_type(value, json_type_object) ||
            json_object_is_type(value, json_type_array) || !bytes_is_text(jsonx_bytes(value)))
            return invalid(fault, "%s.%s: must be a text, a number or a boolean", key, name);
        pairs->items[pairs->count++] =
            (struct auth_pair){ mem_strdup(name), mem_strdup(json_object_get_string(value)) };
    }
    return true;
}

static bool read_public_key(struct buf *key, struct json_object *section, struct fault *fault)
{
    if (!require_text(section, "publicKey", fault))
        return false;
    buf_printf(key, "%s", text_at(section, "publicKey"));
    BIO *pem = BIO_new_mem_buf(key->ptr, (int)key->len);
    /* The empty passphrase keeps OpenSSL from asking the terminal for one. */
    EVP_PKEY *parsed = PEM_read_bio_PUBKEY(pem, NULL, NULL, "");
    bool is_rsa = parsed && EVP_PKEY_is_a(parsed, "RSA");
    EVP_PKEY_free(parsed);
    BIO_free(pem);
    ERR_clear_error();
    return is_rsa || invalid(fault, "publicKey: must be an RSA public key in PEM (BEGIN PUBLIC "
                                    "KEY), not a certificate or a private key");
}

/* secretBase64 is the secret itself or, as in EMQX, a boolean that says how secret is written. */
static bool read_secret(struct buf *key, struct json_object *section, struct fault *fault)
{
    bool given_encoded = text_at(section, "secretBase64") != NULL;
    if (given_encoded && text_at(section, "secret"))
        return invalid(fault, "secretBase64: cannot be given together with secret");
    const char *field = given_encoded ? "secretBase64" : "secret";
    if (!require_text(section, field, fault))
        return false;
    struct bytes text = bytes_str(text_at(section, field));
    if (!json_object_get_boolean(jsonx_get(section, "secretBase64")))
        buf_append(key, text);
    else if (!base64_decode(text, key) || !key->len)
        return invalid(fault, "%s: must be base64", field);
    return true;
}

static bool read_jwt(struct auth_config *config, struct json_object *section, struct fault *fault)
{
    static const char *const fields[] = { "password", "username", NULL };
    static const char *const algorithms[] = { "HS256", "HS384", "HS512", "RS256",
                                              "RS384", "RS512", NULL };
    struct auth_jwt *jwt = &config->jwt;
    int from = AUTH_TOKEN_IN_PASSWORD;
    int algorithm = 0;
    if (!read_choice(section, "from", fields, &from, fault) ||
        !require_text(section, "algorithm", fault) ||
        !read_choice(section, "algorithm", algorithms, &algorithm, fault) ||
        !read_pairs(&jwt->claims, section, "claims", fault))
        return false;
    jwt->from = (enum auth_token_field)from;
    jwt->algorithm = algorithms[algorithm];
    jwt->issuer = copy_at(section, "issuer");
    jwt->audience = copy_at(section, "audience");
    jwt->username_claim = copy_at(section, "usernameClaim");
    return jwt->algorithm[0] == 'R' ? read_public_key(&jwt->key, section, fault)
                                    : read_secret(&jwt->key, section, fault);
}

/* Whether text has a control character, or one of those listed. */
static bool has_any(const char *text, const char *listed)
{
    while (*text && !iscntrl((unsigned char)*text) && !strchr(listed, *text))
        text++;
    return *text != 0;
}

static bool is_web_address(const char *url)
{
    const char *host = strstr(url, "://");
    return (strncasecmp(url, "http://", 7) == 0 || strncasecmp(url, "https://", 8) == 0) &&
           strcspn(host + 3, "/?#") > 0 && !has_any(url, " ");
}

static bool read_http(struct auth_config *config, struct json_object *section, struct fault *fault)
{
    struct auth_http *http = &config->http;
    if (!require_text(section, "url", fault) ||
        !read_pairs(&http->headers, section, "headers", fault))
        return false;
    http->url = copy_at(section, "url");
    http->ca = copy_at(section, "ca");
    if (!is_web_address(http->url))
        return invalid(fault, "url: must be an http:// or https:// address without blanks");
    if (auth_url_is_torn(http->url))
        return invalid(fault, "url: a /, ? or # in its password must be percent-encoded");
    for (size_t i = 0; i < http->headers.count; i++) {
        const struct auth_pair *header = &http->headers.items[i];
        if (!header->name[0] || has_any(header->name, " :;") || has_any(header->value, ""))
            return invalid(fault, "headers.%s: is not a valid HTTP header", header->name);
    }
    return read_timing(config, section, fault);
}

#define TYPE(name) (1U << json_type_##name)

static const struct key {
    const char *section;
    const char *name;
    unsigned types;
} keys[] = {
    { "sql", "dsn", TYPE(string) },
    { "sql", "passwordQuery", TYPE(string) },
    { "sql", "aclQuery", TYPE(string) },
    { "sql", "passwordHash", TYPE(string) },
    { "sql", "saltPosition", TYPE(string) },
    { "sql", "digest", TYPE(string) },
    { "sql", "iterations", TYPE(int) },
    { "sql", "timeoutSeconds", TYPE(int) | TYPE(double) },
    { "sql", "cacheSeconds", TYPE(int) },
    { "jwt", "from", TYPE(string) },
    { "jwt", "algorithm", TYPE(string) },
    { "jwt", "secret", TYPE(string) },
    { "jwt", "secretBase64", TYPE(string) | TYPE(boolean) },
    { "jwt", "publicKey", TYPE(string) },
    { "jwt", "issuer", TYPE(string) },
    { "jwt", "audience", TYPE(string) },
    { "jwt", "usernameClaim", TYPE(string) },
    { "jwt", "claims", TYPE(object) },
    { "http", "url", TYPE(string) },
    { "http", "ca", TYPE(string) },
    { "http", "headers", TYPE(object) },
    { "http", "timeoutSeconds", TYPE(int) | TYPE(double) },
    { "http", "cacheSeconds", TYPE(int) },
};

static bool check_member(const char *section, const char *name, struct json_object *value,
                         struct fault *fault)
{
    for (const struct key *key = keys; key < keys + ARRAY_LEN(keys); key++) {
        if (strcmp(key->section, section) != 0 || strcmp(key->name, name) != 0)
            continue;
        bool is_pem = strcmp(name, "ca") == 0 || strcmp(name, "publicKey") == 0;
        if (is_pem && value && !check_no_private_key(json_object_get_string(value), fault))
            return fault_within(fault, "%s.%s: ", section, name);
        if (!value ||
            ((key->types >> json_object_get_type(value) & 1) && bytes_is_text(jsonx_bytes(value))))
            return true;
        const char *kind = key->types & TYPE(double) ? "a number" : "a whole number";
        if (!(key->types & TYPE(int)))
            kind = key->types & TYPE(string) ? "a text" : "an object";
        return invalid(fault, "%s.%s: must be %s", section, name, kind);
    }
    return invalid(fault, "%s.%s: unknown key", section, name);
}

/* Sections that are not in use are held to their keys and types too: they are stored and shown, and
 * a secret under a mistyped key would not be masked. */
static bool check_shape(struct json_object *object, struct fault *fault)
{
    static const char *const members[] = { "backend", "sql", "jwt", "http", NULL };
    if (!jsonx_expect(object, json_type_object, "mqttAuth", fault) ||
        !jsonx_check_keys(object, members, fault) || !jsonx_require(object, "backend", fault))
        return false;
    for (const char *const *name = members + 1; *name; name++) {
        struct json_object *section = NULL;
        if (!jsonx_read_object(object, *name, &section, fault))
            return false;
        if (!section)
            continue;
        json_object_object_foreach (section, key, value) {
            if (!check_member(*name, key, value, fault))
                return false;
        }
    }
    return true;
}

static bool read_config(struct auth_config *config, struct json_object *object, struct fault *fault)
{
    static const struct {
        const char *name;
        bool (*read)(struct auth_config *, struct json_object *, struct fault *);
    } sections[] = {
        [AUTH_MYSQL] = { "sql", read_sql },
        [AUTH_MARIADB] = { "sql", read_sql },
        [AUTH_JWT] = { "jwt", read_jwt },
        [AUTH_HTTP] = { "http", read_http },
    };
    int backend = AUTH_BUILTIN;
    if (!check_shape(object, fault) ||
        !jsonx_read_enum(object, "backend", backend_names, &backend, fault))
        return false;
    config->backend = (enum auth_backend)backend;
    if (!sections[backend].read)
        return true;

    const char *name = sections[backend].name;
    config->section = jsonx_copy(jsonx_get(object, name));
    return sections[backend].read(config, config->section, fault) ||
           fault_within(fault, "%s.", name);
}

static void pairs_deinit(struct auth_pairs *pairs)
{
    for (size_t i = 0; i < pairs->count; i++) {
        free(pairs->items[i].name);
        free(pairs->items[i].value);
    }
    free(pairs->items);
}

static void config_deinit(void *model)
{
    struct auth_config *config = model;
    dsn_deinit(&config->sql.dsn);
    free(config->sql.password_query.sql);
    free(config->sql.acl_query.sql);
    buf_deinit(&config->jwt.key);
    free(config->jwt.issuer);
    free(config->jwt.audience);
    free(config->jwt.username_claim);
    pairs_deinit(&config->jwt.claims);
    free(config->http.url);
    free(config->http.ca);
    pairs_deinit(&config->http.headers);
    json_object_put(config->section);
}

const struct auth_config *auth_config_from_json(struct json_object *object, struct fault *fault)
{
    struct auth_config *config = model_new(sizeof *config, config_deinit);
    config->timeout_ms = DEFAULT_TIMEOUT_S * 1000;
    if (!object || read_config(config, object, fault))
        return config;
    model_unref(config);
    return NULL;
}

struct json_object *auth_timing_defaults(void)
{
    struct json_object *defaults = json_object_new_object();
    jsonx_set_int(defaults, "timeoutSeconds", DEFAULT_TIMEOUT_S);
    jsonx_set_int(defaults, "cacheSeconds", DEFAULT_CACHE_S);
    return defaults;
}

bool auth_config_equal(const struct auth_config *a, const struct auth_config *b)
{
    return a->backend == b->backend && json_object_equal(a->section, b->section);
}

const char *auth_backend_name(enum auth_backend backend)
{
    return backend_names[backend];
}
