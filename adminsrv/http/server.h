/* The HTTP listeners: web.addr, web.tlsAddr and the ctl socket. Each has a libmicrohttpd daemon of
 * its own, so a flood of connections to the web port cannot lock the operator out. Loop thread
 * only. */
#pragma once

#include <uv.h>

#include "common/base/fault.h"

struct adm_app;
struct adm_server;

/* If the machine lacks web.addr, it is waited for; should it then prove taken, failed is called.
 * Borrows app. */
struct adm_server *adm_server_open(uv_loop_t *loop, struct adm_app *app,
                                   void (*failed)(void *context, const struct fault *fault),
                                   void *context, struct fault *fault);
/* Returns once no request is running. The memory goes as the loop runs out. Accepts NULL. */
void adm_server_close(struct adm_server *server);
