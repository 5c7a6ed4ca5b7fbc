/* A JSON Web Key Set (RFC 7517), reduced to the keys that can check a token. Any thread. */
#pragma once

#include "common/base/fault.h"
#include "common/text/jsonx.h"

enum { BK_JWK_MAX_KEYS = 100 };

struct bk_jwk {
    const char *algorithm; /* a constant; the only one that the key may be used with */
    const char *pem;       /* borrowed from the keys */
};

/* The keys, in a form that only the functions below read; the caller owns them. Any that cannot be
 * used, or is not for algorithm if that is given, is left out (RFC 7517, 5). NULL if text is not a
 * key set. */
struct json_object *bk_jwk_read_set(struct bytes text, const char *algorithm, struct fault *fault);
size_t bk_jwk_count(struct json_object *keys);
/* The key that a token's header names by kid, whatever its algorithm. Without a kid, the only key
 * for the header's alg. keys may be NULL. */
bool bk_jwk_find(struct json_object *keys, struct json_object *header, struct bk_jwk *key);
/* Whether any key could be for this alg. */
bool bk_jwk_supports(struct bytes algorithm);
