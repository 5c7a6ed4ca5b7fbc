/* Outgoing connections. Event-loop thread only; names are resolved off it. */
#pragma once

#include <openssl/ssl.h>

#include "brokerd/net/handler.h"

struct bk_dial_target {
    const char *host; /* a name, or an IP without brackets */
    uint16_t port;
    /* NULL for plain TCP. Where it verifies the peer, the certificate must also be for host. */
    SSL_CTX *tls;
};

/* Resolves the host and tries its addresses in turn. Until one of the handlers is called, the
 * connection may only be closed. Copies target and borrows handler. */
struct bk_conn *bk_net_dial(struct bk_net *net, const struct bk_dial_target *target,
                            const struct bk_dial_handler *handler, void *context);

/* For loop.c: the socket of a connection in BK_PHASE_DIAL is ready, or its time is up. */
void bk_dial_ready(struct bk_conn *conn);
void bk_dial_expire(struct bk_conn *conn);
