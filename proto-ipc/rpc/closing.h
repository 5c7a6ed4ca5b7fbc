#pragma once

#include <nng/nng.h>
#include <stdbool.h>

/* nng_close(), given up after a second: a daemon that is stopping still has clients to tell and a
 * store to close. When nng 1.5 closes a pipe between two reads or writes of one message, the next
 * is refused without a callback, and its reaper thread waits for that message for ever.
 * After false, `context`, which is what the socket's callbacks use, must be left allocated. */
bool ipc_close_socket(nng_socket socket, const void *context);
