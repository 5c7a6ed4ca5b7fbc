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

struct bk_dial_handler {
    /* From here on it is like an accepted connection. Returns the user for conn below. */
    void *(*connected)(void *context, struct bk_conn *conn);
    /* The connection is gone. cause is in plain words. */
    void (*failed)(void *context, const char *cause);
    const struct bk_conn_handler *conn;
};

/* Resolves the host and tries its addresses in turn. Until one of the handlers is called, the
 * connection may only be closed. Copies target and borrows handler. */
struct bk_conn *bk_net_dial(struct bk_net *net, const struct bk_dial_target *target,
                            const struct bk_dial_handler *handler, void *context);
