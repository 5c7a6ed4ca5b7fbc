/* What stands in front of the HTTP server: TLS on web.tlsAddr, and the way from /mqtt to brokerd.
 *
 * TLS is ended here and relayed to libmicrohttpd as plain text, so the daemon needs no TLS of its
 * own. It must be started with MHD_ALLOW_UPGRADE, MHD_USE_ITC and internal threads. */
#pragma once

#include <microhttpd.h>

#include "common/base/address.h"
#include "common/base/fault.h"

struct config;
struct adm_front;

/* Gives the seconds that a new connection has for its TLS handshake. Called on the front's thread.
 */
struct adm_front_timeout {
    unsigned (*seconds)(void *context);
    void *context;
};

/* Listens on web.tlsAddr and feeds daemon from a thread of its own. Borrows config and
 * daemon until adm_front_close(), which must come before MHD_stop_daemon(). */
struct adm_front *adm_front_open(const struct config *config, struct adm_front_timeout timeout,
                                 struct MHD_Daemon *daemon, struct fault *fault);
/* Accepts NULL. */
void adm_front_close(struct adm_front *front);

struct adm_upgrade {
    const struct config *config;
    struct address client; /* the real one, after web.trustedProxies */
    bool over_tls;
};

/* Answers GET /mqtt with 101, after which the socket belongs to brokerd. Any thread. Borrows
 * request until libmicrohttpd has completed it. On false nothing was queued, and the caller sends
 * the fault: 400 for a request that is no WebSocket upgrade, 403 under tls.clientAuth "require",
 * 503 while brokerd is down. */
bool adm_front_upgrade(struct adm_upgrade *request, struct MHD_Connection *connection,
                       struct fault *fault);
