#include "proto-ipc/model/access/admin.h"

#include <stdlib.h>

#include "common/base/mem.h"

enum { MAX_HASH_BYTES = 1024 };

static const char *const roles[] = { "viewer", "operator", "admin", NULL };

/* Events call the other callers by these names, and nobody may pass for one of them. */
static bool check_name(const char *text, struct fault *fault)
{
    return (strcmp(text, "ctl") != 0 && !bytes_starts_with(bytes_str(text), BYTES("token:"))) ||
           fault_set(fault, FAULT_RESERVED,
                     "\"ctl\" and names that start with \"token:\" are reserved");
}

static bool check_hash(const char *text, struct fault *fault)
{
    return password_hash_valid(text) ||
           fault_set(fault, FAULT_INVALID_INPUT, "is not a hash of a known form");
}

static bool finish(void *value, struct fault *fault)
{
    (void)fault;
    struct admin *admin = value;
    admin_credentials(admin->username, admin->password_hash, admin->credentials);
    return true;
}

static const struct field fields[] = {
    { FIELD("username", LINE, admin, username), .required = true, .min = 1,
      .max = ADMIN_NAME_MAX_BYTES, .check = check_name },
    { FIELD("passwordHash", LINE, admin, password_hash), .required = true, .min = 1,
      .max = MAX_HASH_BYTES, .check = check_hash },
    { FIELD("role", CHOICE, admin, role), .required = true, .choices = roles },
    { FIELD("createdAt", TIME, admin, created_utc_ms) },
    { 0 },
};

const struct schema admin_schema = {
    .fields = fields,
    .size = sizeof(struct admin),
    .finish = finish,
    .unique = "username",
};

const struct admin *admins_find(const struct admins *admins, const char *username)
{
    for (size_t i = 0; i < admins->count; i++) {
        if (strcmp(admins->items[i].username, username) == 0)
            return &admins->items[i];
    }
    return NULL;
}

void admin_credentials(const char *username, const char *password_hash,
                       char out[PASSWORD_TOKEN_HASH_SIZE])
{
    char *text = mem_printf("%s:%s", username, password_hash);
    password_hash_token(bytes_str(text), out);
    free(text);
}
