/* Waiting for a socket that a library owns, on a thread that may block. */
#pragma once

#include <stdbool.h>
#include <uv.h>

/* Returns when the socket can be read or has failed, when it can be written if or_writable is set,
 * or after timeout_ms; now and then earlier. */
void wait_for_socket(uv_os_sock_t socket, bool or_writable, int timeout_ms);
