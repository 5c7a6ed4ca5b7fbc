/* Windows only: what its sockets need beyond the usual calls. */
#pragma once

#include "common/platform/windows.h"

/* A non-blocking TCP socket that children do not inherit, or INVALID_SOCKET. */
SOCKET windows_open_socket(int family);
/* The calling thread's last socket error, as a libuv error. */
int windows_socket_error(void);
