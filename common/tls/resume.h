/* Session resumption for a server's context: by ticket, and in TLS 1.2 also by session id, which is
 * all that small stacks can do. Keys and sessions end with the context, so none outlives a change
 * of the certificate files. Any thread. */
#pragma once

#include <openssl/ssl.h>

#include "common/base/buf.h"

bool tls_resume_enable(SSL_CTX *context);
/* Replaces the ticket key when it is due, and erases old keys and sessions. To be called every few
 * seconds. */
void tls_resume_expire(SSL_CTX *context);

/* Appends the id (common/tls/revocation.h) of the client's certificate, whether this handshake
 * verified it or the one that it resumed did. */
void tls_resume_certificate_id(const SSL *ssl, struct buf *id);
/* SSL_free(), but the session stays resumable without a close_notify: devices mostly return
 * because their connection broke. Accepts NULL. */
void tls_resume_free_ssl(SSL *ssl);
