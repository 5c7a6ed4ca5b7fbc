/* What tells apart the holders of tokens that have no name. Any thread. */
#pragma once

#include <stdint.h>

struct json_object;

enum { BK_CLAIMS_DIGEST_SIZE = 32 };

/* The same for a token and its refreshed successor, however each orders and spells its claims.
 * Digests are stored in broker.db, so the result for given claims never changes. */
void bk_claims_digest(struct json_object *claims, uint8_t out[BK_CLAIMS_DIGEST_SIZE]);
