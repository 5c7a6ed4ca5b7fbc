#include "adminsrv/provision/shorthand.h"

#include <ctype.h>
#include <stdlib.h>

#include "common/access/password.h"
#include "common/base/mem.h"
#include "proto-ipc/model/access/token.h"

/* Guesses at a token are not slowed down, and its hash is a quick one. */
enum { MIN_TOKEN_LENGTH = 16, ID_LENGTH = 20 };

static bool read_secret(struct json_object *item, const char *key, const char *hash_key,
                        const char **secret, struct fault *fault)
{
    if (!jsonx_read_text(item, key, secret, fault))
        return false;
    if (*secret && jsonx_get(item, hash_key))
        return fault_set(fault, FAULT_INVALID_INPUT, "%s: cannot be given together with %s", key,
                         hash_key);
    return *secret || jsonx_get(item, hash_key) ||
           json_object_get_boolean(jsonx_get(item, "noPassword")) ||
           fault_set(fault, FAULT_INVALID_INPUT, "%s: is required, or else %s", key, hash_key);
}

static bool expand_password(struct json_object *item, char **password, struct fault *fault)
{
    const char *plain = NULL;
    if (!read_secret(item, "password", "passwordHash", &plain, fault))
        return false;
    if (plain) {
        char unknown[PASSWORD_SECRET_SIZE];
        char *hash = password_generate(unknown);
        *password = mem_strdup(plain);
        jsonx_set_text(item, "passwordHash", hash);
        free(hash);
    }
    json_object_object_del(item, "password");
    return true;
}

static bool expand_token(struct json_object *item, struct fault *fault)
{
    const char *token = NULL;
    if (!read_secret(item, "token", "hash", &token, fault))
        return false;
    if (!token)
        return true;
    size_t len = 0;
    while (token[len] > ' ' && isascii(token[len]))
        len++;
    if (token[len] || len < MIN_TOKEN_LENGTH)
        return fault_set(fault, FAULT_INVALID_INPUT,
                         "token: must be %d or more ASCII characters without blanks, such as "
                         "`openssl rand -hex 24` prints",
                         MIN_TOKEN_LENGTH);
    char hash[PASSWORD_TOKEN_HASH_SIZE];
    password_hash_token(bytes_str(token), hash);
    jsonx_set_text(item, "hash", hash);
    json_object_object_del(item, "token");
    return true;
}

/* The same in every run: a token is known by its name, and a ban by whom it bans. */
static void derive_id(struct json_object *item)
{
    static const char *const keys[] = { "name", "kind", "value" };
    struct buf text = { 0 };
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        buf_printf(&text, "%.*s\n", BYTES_ARG(jsonx_bytes(jsonx_get(item, keys[i]))));
    char digest[PASSWORD_TOKEN_HASH_SIZE];
    password_hash_token(buf_bytes(&text), digest);
    jsonx_set_bytes(item, "id", bytes_of(digest, ID_LENGTH));
    buf_deinit(&text);
}

bool adm_shorthand_expand(const struct schema *schema, struct json_object *item, char **password,
                          struct fault *fault)
{
    if (schema && strcmp(schema->unique, "id") == 0 && !jsonx_get(item, "id"))
        derive_id(item);
    if (schema == &token_schema)
        return expand_token(item, fault);
    return (schema && !schema_find(schema, "passwordHash")) ||
           expand_password(item, password, fault);
}
