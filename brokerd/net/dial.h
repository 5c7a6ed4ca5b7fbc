/* Outgoing connections. Event-loop thread only; names are resolved off it. */
#pragma once

#include <openssl/ssl.h>

#include "brokerd/net/net.h"

struct bk_dial_target {
    const char *host; /* a name, or an IP without brackets */
    uint16_t port;
    /* NULL for plain TCP. Where it verifies the peer, the certificate must also be for host. */
    SSL_CTX *tls;
};

/* Resolves the host and tries its addresses in turn. Then either writable is called, and the
 * connection is like an accepted one, or closed, with the cause in plain words as its detail.
 * Until then it may only be closed. Copies target and borrows handler. */
struct bk_conn *bk_net_dial(struct bk_net *net, const struct bk_dial_target *target,
                            const struct bk_conn_handler *handler, void *user);
