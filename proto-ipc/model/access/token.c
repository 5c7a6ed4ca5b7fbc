#include "proto-ipc/model/access/token.h"

#include "common/access/password.h"

static bool check_hash(const char *text, struct fault *fault)
{
    return strspn(text, "0123456789abcdef") == PASSWORD_TOKEN_HASH_SIZE - 1 ||
           fault_set(fault, FAULT_INVALID_INPUT, "must be a SHA-256 in lower-case hex");
}

static const char *const roles[] = { "viewer", "operator", "admin", "metrics", NULL };

/* Where readOnly and role disagree, the narrower holds. */
static bool finish(void *value, struct fault *fault)
{
    (void)fault;
    struct token *token = value;
    if (token->read_only && token->role != ADMIN_ROLE_METRICS)
        token->role = ADMIN_ROLE_VIEWER;
    token->read_only = token->role == ADMIN_ROLE_VIEWER || token->role == ADMIN_ROLE_METRICS;
    return true;
}

static const struct field fields[] = {
    { FIELD("id", LINE, token, id), .required = true, .min = 1, .max = 64 },
    { FIELD("name", LINE, token, name), .required = true, .min = 1, .max = TOKEN_NAME_MAX_BYTES },
    { FIELD("hash", LINE, token, hash), .required = true, .min = 1,
      .max = PASSWORD_TOKEN_HASH_SIZE - 1, .check = check_hash },
    { FIELD("role", CHOICE, token, role), .choices = roles, .initial = ADMIN_ROLE_ADMIN },
    { FIELD("readOnly", BOOL, token, read_only) },
    { FIELD("createdAt", TIME, token, created_utc_ms) },
    { FIELD("expiresAt", TIME, token, expires_utc_ms) },
    { 0 },
};

const struct schema token_schema = {
    .fields = fields,
    .size = sizeof(struct token),
    .finish = finish,
    .unique = "id",
};

const struct token *tokens_find(const struct tokens *tokens, struct bytes secret)
{
    /* How long it takes to compare hashes tells nothing about a secret. */
    char hash[PASSWORD_TOKEN_HASH_SIZE];
    password_hash_token(secret, hash);
    for (size_t i = 0; i < tokens->count; i++) {
        if (strcmp(tokens->items[i].hash, hash) == 0)
            return &tokens->items[i];
    }
    return NULL;
}
