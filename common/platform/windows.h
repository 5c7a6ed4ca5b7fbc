/* What the *_windows.c files share. Text is UTF-8 everywhere but in calls to the system. */
#pragma once

#include <uv.h>

#include "common/base/fault.h"

#define WINDOWS_SERVICE_NAME "ELXMQTTBroker"
/* NT SERVICE\ELXMQTTBroker. Windows derives it from the name, so it is the same everywhere. */
#define WINDOWS_SERVICE_SID "S-1-5-80-953482442-3717703429-650326780-382820071-1985567509"
#define WINDOWS_PIPE_PREFIX "\\\\.\\pipe\\"

/* Both results are released with free(). */
wchar_t *windows_widen(const char *text);
char *windows_narrow(const wchar_t *text);

/* Sets fault to the message and the system's words for error, and returns false. */
bool windows_fail(struct fault *fault, DWORD error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Gives an object to this process's user, the service, the administrators and the system, and to
 * nobody else. It lasts as long as the process. Any thread. */
SECURITY_ATTRIBUTES *windows_private(void);
/* Whether the owner of an object, such as a pipe, is one of those. */
bool windows_owner_is_trusted(HANDLE object);
/* Whether that process runs under this one's account. */
bool windows_is_own_process(DWORD id);

/* Has the effect that SIGTERM has elsewhere, even if the loop does not run yet. Any thread. */
void windows_request_stop(void);
/* listener gets what is passed to os_notify(). Before other threads start. */
void windows_forward_notices(void (*listener)(const char *state));

/* A non-blocking TCP socket that children do not inherit, or INVALID_SOCKET. */
SOCKET windows_open_socket(int family);
/* The calling thread's last socket error, as a libuv error. */
int windows_socket_error(void);

/* Whether expected is the other end of a loopback connection, which any user could have made. */
bool windows_is_peer(SOCKET accepted, SOCKET expected);

/* The client's end of a named pipe whose owner is trusted. On NULL, the fault says what to try. */
HANDLE windows_pipe_connect(const char *name, struct fault *fault);
/* Takes a pipe and a blocking socket, both overlapped, and copies both ways until one ends. */
void windows_splice(HANDLE pipe, SOCKET socket);
