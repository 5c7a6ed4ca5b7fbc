/* The certificate that a broker makes for itself. */
#pragma once

#include "common/config.h"

/* Writes config->cert and config->key unless they already hold a current pair for config->hosts.
 * A usable key is kept, and so is a certificate that somebody else issued. The caller keeps other
 * processes away. */
bool selfsigned_ensure(const struct config_tls *config, struct fault *fault);
