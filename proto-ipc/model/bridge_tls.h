/* The TLS settings of a bridge. */
#pragma once

#include <openssl/ssl.h>

#include "proto-ipc/model/bridge.h"

/* The caller frees the result. *system_store holds the system's authorities, which are slow to
 * load: it starts as NULL, is filled when first needed, and is the caller's to free too. */
SSL_CTX *bridge_tls_context(const struct bridge_config *config, X509_STORE **system_store,
                            struct fault *fault);
