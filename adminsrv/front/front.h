/* TLS on web.tlsAddr, in front of the HTTP server.
 *
 * TLS is ended here and relayed to libmicrohttpd as plain text, so the daemon needs no TLS of its
 * own. It must be started with MHD_ALLOW_UPGRADE, MHD_USE_ITC and internal threads. */
#pragma once

#include <microhttpd.h>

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
