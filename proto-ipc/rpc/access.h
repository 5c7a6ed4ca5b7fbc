/* Keeps other users of the machine away from broker.ipc. */
#pragma once

#include <nng/nng.h>
#include <stdbool.h>

/* Before the listener starts. Returns 0 or an nng error. */
int ipc_restrict_listener(nng_listener listener);
/* Whether what answered a dial may be told our state. */
bool ipc_server_is_trusted(nng_pipe pipe);
