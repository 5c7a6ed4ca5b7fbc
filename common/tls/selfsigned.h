/* The certificate that a broker makes for itself. */
#pragma once

#include "common/config/config.h"

struct tls_server;

/* Writes config->cert and config->key unless they already hold a current pair for config->hosts.
 * A usable key is kept, and so is a certificate that somebody else issued. The caller keeps other
 * processes away. */
bool selfsigned_ensure(const struct config_tls *config, struct fault *fault);

/* Starts zeroed. */
struct selfsigned_review {
    int64_t aside_until_ms;
    bool failing;
};

/* Mends the file if the clock has moved so that the certificate in use, if self-signed, is not the
 * right one. To be called before each tls_server_refresh(). Locks the data directory to do so. */
void selfsigned_review(struct selfsigned_review *review, const struct config *config,
                       const struct tls_server *server);
