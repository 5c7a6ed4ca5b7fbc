/* Named pipes for libraries that know only sockets. A splice has one thread for each direction,
 * and the last to end closes both pipe and socket. */
#include "common/platform/pipe.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/platform/security.h"

enum { CHUNK_SIZE = 32 * 1024, BUSY_TIMEOUT_MS = 10000 };

struct splice {
    HANDLE pipe;
    SOCKET socket;
    HANDLE socket_ended; /* an event */
    atomic_int users;
};

static void release(struct splice *splice)
{
    if (atomic_fetch_sub(&splice->users, 1) > 1)
        return;
    /* The other end can still read what was written, which DisconnectNamedPipe() would discard. */
    CloseHandle(splice->pipe);
    CloseHandle(splice->socket_ended);
    closesocket(splice->socket);
    free(splice);
}

/* Returns the count of bytes moved: 0 if the pipe has ended, or if cancel was set first. */
static DWORD await(HANDLE pipe, BOOL done, OVERLAPPED *io, HANDLE cancel)
{
    if (!done && GetLastError() != ERROR_IO_PENDING)
        return 0;
    const HANDLE events[] = { io->hEvent, cancel };
    if (!done && WaitForMultipleObjects(cancel ? 2 : 1, events, FALSE, INFINITE) != WAIT_OBJECT_0)
        CancelIoEx(pipe, io);
    DWORD count;
    return GetOverlappedResult(pipe, io, &count, TRUE) ? count : 0;
}

static DWORD WINAPI copy_from_pipe(void *context)
{
    struct splice *splice = context;
    OVERLAPPED io = { .hEvent = CreateEventW(NULL, TRUE, FALSE, NULL) };
    char chunk[CHUNK_SIZE];
    DWORD count;
    do {
        BOOL done = ReadFile(splice->pipe, chunk, sizeof chunk, NULL, &io);
        count = await(splice->pipe, done, &io, splice->socket_ended);
    } while (count && send(splice->socket, chunk, (int)count, 0) > 0);
    shutdown(splice->socket, SD_SEND);
    CloseHandle(io.hEvent);
    release(splice);
    return 0;
}

static DWORD WINAPI copy_to_pipe(void *context)
{
    struct splice *splice = context;
    OVERLAPPED io = { .hEvent = CreateEventW(NULL, TRUE, FALSE, NULL) };
    char chunk[CHUNK_SIZE];
    for (int count; (count = recv(splice->socket, chunk, sizeof chunk, 0)) > 0;) {
        BOOL done = WriteFile(splice->pipe, chunk, (DWORD)count, NULL, &io);
        if (!await(splice->pipe, done, &io, NULL))
            break;
    }
    SetEvent(splice->socket_ended);
    CloseHandle(io.hEvent);
    release(splice);
    return 0;
}

static bool start(LPTHREAD_START_ROUTINE copy, struct splice *splice)
{
    atomic_fetch_add(&splice->users, 1);
    HANDLE thread = CreateThread(NULL, 0, copy, splice, 0, NULL);
    if (thread)
        CloseHandle(thread);
    else
        atomic_fetch_sub(&splice->users, 1);
    return thread != NULL;
}

void windows_splice(HANDLE pipe, SOCKET socket)
{
    const BOOL on = TRUE;
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, (const char *)&on, sizeof on);
    struct splice *splice = mem_alloc(sizeof *splice);
    *splice = (struct splice){ pipe, socket, CreateEventW(NULL, TRUE, FALSE, NULL), 1 };
    if (start(copy_to_pipe, splice) && !start(copy_from_pipe, splice))
        shutdown(socket, SD_BOTH);
    release(splice);
}

bool windows_is_peer(SOCKET accepted, SOCKET expected)
{
    struct sockaddr_in actual, wanted;
    int size = sizeof actual;
    return getpeername(accepted, (struct sockaddr *)&actual, &size) == 0 &&
           getsockname(expected, (struct sockaddr *)&wanted, &size) == 0 &&
           actual.sin_port == wanted.sin_port && actual.sin_addr.s_addr == wanted.sin_addr.s_addr;
}

/* The server is not allowed to act in our name. */
static HANDLE open_pipe(const char *name)
{
    HANDLE pipe;
    do {
        pipe = CreateFileA(name, GENERIC_READ | GENERIC_WRITE, 0, NULL, OPEN_EXISTING,
                           FILE_FLAG_OVERLAPPED | SECURITY_SQOS_PRESENT | SECURITY_ANONYMOUS, NULL);
    } while (pipe == INVALID_HANDLE_VALUE && GetLastError() == ERROR_PIPE_BUSY &&
             WaitNamedPipeA(name, BUSY_TIMEOUT_MS));
    return pipe;
}

HANDLE windows_pipe_connect(const char *name, struct fault *fault)
{
    HANDLE pipe = open_pipe(name);
    if (pipe == INVALID_HANDLE_VALUE) {
        fault_format(fault, FAULT_UNAVAILABLE, "%s",
                     GetLastError() == ERROR_ACCESS_DENIED
                         ? "permission denied; run as administrator"
                         : "is the broker running?");
        return NULL;
    }
    /* While its server is down, any user can make a pipe of that name. */
    if (!windows_owner_is_trusted(pipe)) {
        fault_format(fault, FAULT_FORBIDDEN, "the pipe belongs to another user; run as that user");
        CloseHandle(pipe);
        return NULL;
    }
    return pipe;
}
