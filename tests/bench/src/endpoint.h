/* Where a broker listens, and by which layers it is reached. */
#pragma once

#include <openssl/ssl.h>
#include <uv.h>

#include "tests/bench/src/options.h"

struct endpoint {
    const char *url; /* borrowed */
    char *host;      /* without brackets */
    char *authority; /* host and port, as in a Host header */
    char *path;      /* NULL unless WebSocket */
    SSL_CTX *tls;    /* NULL unless TLS */
    struct sockaddr_storage address;
    uint32_t sources; /* how many loopback addresses to connect from; 0 lets the system choose */
};

/* Resolves the host, which blocks. Needs endpoint_deinit() whatever the result. */
bool endpoint_init(struct endpoint *out, uv_loop_t *loop, const char *url,
                   const struct options *options, struct fault *fault);
void endpoint_deinit(struct endpoint *endpoint);
