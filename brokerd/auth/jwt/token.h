/* The parts of a signed token: header.claims.signature (RFC 7515, 7.1). Nothing here is verified.
 * Any thread. */
#pragma once

#include "brokerd/auth/source/source.h"

/* The field of the CONNECT that config expects the token in. */
struct bytes bk_token_of(const struct auth_config *config, const struct bk_login *login);

/* Both give an object that the caller owns. Without a header the text is no token at all, and
 * without claims it is a broken one. A number too large to be held exactly becomes a string of its
 * digits. */
struct json_object *bk_token_header(struct bytes token);
struct json_object *bk_token_claims(struct bytes token);
