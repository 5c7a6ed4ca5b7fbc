/* The listening end of an nng socket, kept alive. Its loop's thread only. */
#pragma once

#include <nng/nng.h>
#include <uv.h>

#include "common/base/fault.h"

struct ipc_listener;

/* Listens at url, for the owner only. Takes over the socket's pipe notifications. */
struct ipc_listener *ipc_listener_open(uv_loop_t *loop, nng_socket socket, const char *url,
                                       struct fault *fault);
/* The socket must be closed before the loop runs again; if it would not close, say so, and what
 * its callbacks use is left allocated. Accepts NULL. */
void ipc_listener_close(struct ipc_listener *listener, bool socket_closed);
