/* The ctl socket, or the named pipe that stands for it on Windows. */
#pragma once

#include <microhttpd.h>

#include "common/config/config.h"

struct adm_local;

/* *listener is for the daemon to take. It is MHD_INVALID_SOCKET where there is no such socket, and
 * adm_local_feed() brings the connections instead. Borrows config. */
struct adm_local *adm_local_open(const struct config *config, MHD_socket *listener,
                                 struct fault *fault);
/* Borrows daemon until adm_local_close(). */
bool adm_local_feed(struct adm_local *local, struct MHD_Daemon *daemon, struct fault *fault);
/* Accepts NULL. */
void adm_local_close(struct adm_local *local);
