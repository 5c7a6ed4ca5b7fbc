/* API tokens, of which only a hash is kept. The list is a model (model.h). */
#pragma once

#include "proto-ipc/model/access/admin.h"

enum { TOKEN_NAME_MAX_BYTES = 256 };

struct token {
    char *id;
    char *name;
    char *hash; /* SHA-256 of the secret, in hex */
    enum admin_role role;
    bool read_only; /* follows the role; given without one, it makes a viewer */
    int64_t created_utc_ms;
    int64_t expires_utc_ms; /* 0: never */
};

struct tokens {
    struct token *items;
    size_t count;
};

extern const struct schema token_schema;

/* The token that has this secret, expired or not; otherwise NULL. */
const struct token *tokens_find(const struct tokens *tokens, struct bytes secret);
