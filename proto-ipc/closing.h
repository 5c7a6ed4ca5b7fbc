#pragma once

#include <nng/nng.h>
#include <stdbool.h>

/* nng_close(), given up after a second: in nng 1.5 it can deadlock when the peer leaves at the
 * same moment, and a daemon that is stopping still has clients to tell and a store to close.
 * After false, whatever the socket's callbacks use must be left allocated. */
bool ipc_close_socket(nng_socket socket);
