/* The server side of TLS, set up alike for both daemons: 1.2 and later, the whole chain, client
 * certificates, and changed files picked up while running. One thread at a time. */
#pragma once

#include <openssl/ssl.h>

#include "common/config/config.h"

struct tls_server;

enum tls_refresh {
    TLS_UNCHANGED,
    TLS_RELOADED,
    TLS_KEPT_OLD, /* the files changed but are unusable; said once for each change */
};

/* How often to call tls_server_refresh(). */
enum { TLS_REFRESH_INTERVAL_MS = 2000 };

/* Borrows config. Without verify_clients, as on the dashboard's port, clientAuth is ignored. */
struct tls_server *tls_server_new(const struct config_tls *config, bool verify_clients,
                                  struct fault *fault);
void tls_server_free(struct tls_server *server); /* accepts NULL */

/* For SSL_new(), which takes its own reference; valid until the next refresh. Its modes are
 * partial writes, a moving write buffer, and buffers released while idle. */
SSL_CTX *tls_server_context(const struct tls_server *server);
/* Rotates the ticket keys, looks at the files' times and sizes, and reloads if they changed. It
 * logs nothing; fault is set for TLS_KEPT_OLD. */
enum tls_refresh tls_server_refresh(struct tls_server *server, struct fault *fault);
/* Whether the lists in force name any certificate of the id (common/tls/revocation.h). */
bool tls_server_revoked(const struct tls_server *server, struct bytes certificate_id);
/* When the certificate in use expires, in UTC. */
int64_t tls_server_expiry_ms(const struct tls_server *server);

/* Whether the files for client certificates would load, if config asks for any. */
bool tls_check_client_trust(const struct config_tls *config, struct fault *fault);

/* When the first certificate in a PEM file expires. Any thread. */
bool tls_file_expiry_ms(const char *path, int64_t *utc_ms, struct fault *fault);
/* That certificate itself, released with X509_free(). Any thread. */
X509 *tls_read_certificate(const char *path, struct fault *fault);
/* Why the last OpenSSL call on this thread failed, as a static string. Empties the error queue. */
const char *tls_last_error(void);
/* libcurl and the SQL drivers pass on lines such as "error:0A00010B:SSL routines::wrong version
 * number". Takes the code and the library out of a message, in place. */
void tls_strip_error_code(char *message);
