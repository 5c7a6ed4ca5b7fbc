/* The rights in a token's claims. Any thread. */
#pragma once

#include "common/access/rights.h"
#include "proto-ipc/model/auth/auth.h"

/* A string, a number or a boolean as text, borrowed from value; otherwise a NULL pointer. */
struct bytes bk_claim_text(struct json_object *value);

/* From "acl" and "is_superuser", and the claims that config names for groups and attributes. One
 * that is absent gives nothing. One that is there and cannot be read fails the whole, since a group
 * may hold a denial. */
bool bk_claims_read_rights(const struct auth_jwt *config, struct json_object *claims,
                           struct rights **out, struct fault *fault);
