/* Checking a token's signature. On a worker. */
#pragma once

#include "brokerd/auth/source/source.h"

/* Loads the library. It must have succeeded before a check. */
bool bk_signature_prepare(struct bk_verdict *verdict);
/* token has its three parts, and its header names algorithm. key is the secret for an HS algorithm,
 * and otherwise a PEM public key of the algorithm's kind. */
bool bk_signature_is_right(struct bytes token, const char *algorithm, struct bytes key);
