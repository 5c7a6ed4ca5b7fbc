/* Revocation after the handshake. A certificate id names a client's certificate and the
 * authorities above it as revocation lists do, by issuer and serial number. Ids are stored in
 * broker.db, so their form never changes. */
#pragma once

#include <openssl/ssl.h>

#include "common/base/buf.h"

/* Appends the id of the chain that this handshake verified; nothing if it verified none. */
void tls_chain_id(const SSL *ssl, struct buf *id);

/* The revocation lists of a context, indexed for ids. */
struct tls_revocations;

/* NULL if the context has no lists. */
struct tls_revocations *tls_revocations_new(SSL_CTX *context);
/* Both accept NULL. */
void tls_revocations_free(struct tls_revocations *revocations);
bool tls_revocations_cover(const struct tls_revocations *revocations, struct bytes id);
