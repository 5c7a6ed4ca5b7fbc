/* The way from /mqtt on a web port to brokerd. The daemon must have MHD_ALLOW_UPGRADE. */
#pragma once

#include <microhttpd.h>

#include "common/base/address.h"
#include "common/base/fault.h"

struct config;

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
