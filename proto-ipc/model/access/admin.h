/* The administrators beside the one of config.json, and the roles that they and API tokens have.
 * The list is a model (model.h). */
#pragma once

#include "common/access/password.h"
#include "common/schema/schema.h"

enum admin_role {
    ADMIN_ROLE_VIEWER,
    ADMIN_ROLE_OPERATOR,
    ADMIN_ROLE_ADMIN,
    ADMIN_ROLE_METRICS, /* for tokens only */
};

enum { ADMIN_NAME_MAX_BYTES = 256 };

struct admin {
    char *username;
    char *password_hash;
    enum admin_role role;
    int64_t created_utc_ms;
    char credentials[PASSWORD_TOKEN_HASH_SIZE]; /* derived: see admin_credentials() */
};

struct admins {
    struct admin *items;
    size_t count;
};

extern const struct schema admin_schema;

/* NULL if there is none. */
const struct admin *admins_find(const struct admins *admins, const char *username);
/* A digest that changes with the name or the password. Dashboard logins are kept under it. */
void admin_credentials(const char *username, const char *password_hash,
                       char out[PASSWORD_TOKEN_HASH_SIZE]);
