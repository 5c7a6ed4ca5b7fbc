/* Windows only: named pipes, for libraries that know only sockets. */
#pragma once

#include "common/platform/windows.h"

/* Whether expected is the other end of a loopback connection, which any user could have made. */
bool windows_is_peer(SOCKET accepted, SOCKET expected);

/* The client's end of a named pipe whose owner is trusted. On NULL, the fault says what to try. */
HANDLE windows_pipe_connect(const char *name, struct fault *fault);
/* Takes a pipe and a blocking socket, both overlapped, and copies both ways until one ends. */
void windows_splice(HANDLE pipe, SOCKET socket);
