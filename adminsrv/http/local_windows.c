/* A thread takes the pipe's clients, and gives each to the daemon as a socket. The file ctl.sock
 * holds the pipe's name, for scripts. */
#include "adminsrv/http/local.h"

#include <stdlib.h>

#include "common/base/mem.h"
#include "common/platform/file.h"
#include "common/platform/pipe.h"
#include "common/platform/security.h"
#include "common/platform/text.h"

enum { BUFFER_SIZE = 64 * 1024, REST_MS = 100 };

struct adm_local {
    char *name;
    char *name_file;
    HANDLE vacant;  /* the next client's instance; while there is one, the name is ours */
    HANDLE closing; /* an event */
    struct MHD_Daemon *daemon;
    uv_thread_t thread;
};

static HANDLE open_instance(const char *name, DWORD flags)
{
    return CreateNamedPipeA(name, PIPE_ACCESS_DUPLEX | FILE_FLAG_OVERLAPPED | flags,
                            PIPE_TYPE_BYTE | PIPE_REJECT_REMOTE_CLIENTS, PIPE_UNLIMITED_INSTANCES,
                            BUFFER_SIZE, BUFFER_SIZE, 0, windows_private());
}

/* False once it is closing. */
static bool await_client(struct adm_local *local, OVERLAPPED *io)
{
    if (!ConnectNamedPipe(local->vacant, io) && GetLastError() == ERROR_IO_PENDING) {
        const HANDLE events[] = { io->hEvent, local->closing };
        if (WaitForMultipleObjects(ARRAY_LEN(events), events, FALSE, INFINITE) != WAIT_OBJECT_0)
            CancelIoEx(local->vacant, io);
        DWORD ignored;
        GetOverlappedResult(local->vacant, io, &ignored, TRUE);
    }
    return WaitForSingleObject(local->closing, 0) == WAIT_TIMEOUT;
}

/* The flags make both ends overlapped, so that sending need not wait for a pending receive. */
static bool make_pair(SOCKET ends[2])
{
    if (uv_socketpair(SOCK_STREAM, 0, ends, UV_NONBLOCK_PIPE, UV_NONBLOCK_PIPE) != 0)
        return false;
    if (windows_is_peer(ends[1], ends[0]))
        return true;
    closesocket(ends[0]);
    closesocket(ends[1]);
    return false;
}

static void admit(struct adm_local *local)
{
    HANDLE next = open_instance(local->name, 0);
    if (next == INVALID_HANDLE_VALUE) {
        DisconnectNamedPipe(local->vacant);
        Sleep(REST_MS);
        return;
    }
    HANDLE taken = local->vacant;
    local->vacant = next;
    SOCKET ends[2];
    if (!make_pair(ends)) {
        CloseHandle(taken);
        return;
    }
    windows_splice(taken, ends[0]);
    struct sockaddr_in peer;
    uv_ip4_addr("127.0.0.1", 0, &peer);
    /* libmicrohttpd owns its end of the pair even if this fails. */
    MHD_add_connection(local->daemon, ends[1], (struct sockaddr *)&peer, sizeof peer);
}

static void serve(void *context)
{
    struct adm_local *local = context;
    OVERLAPPED io = { .hEvent = CreateEventW(NULL, TRUE, FALSE, NULL) };
    while (await_client(local, &io))
        admit(local);
    CloseHandle(io.hEvent);
}

struct adm_local *adm_local_open(const struct config *config, MHD_socket *listener,
                                 struct fault *fault)
{
    *listener = MHD_INVALID_SOCKET;
    char *name = mem_printf(WINDOWS_PIPE_PREFIX "%s", config->sockets.ctl);
    HANDLE first = open_instance(name, FILE_FLAG_FIRST_PIPE_INSTANCE);
    if (first == INVALID_HANDLE_VALUE) {
        windows_fail(fault, GetLastError(), "cannot listen on %s", name);
        free(name);
        return NULL;
    }
    struct adm_local *local = mem_alloc(sizeof *local);
    *local = (struct adm_local){
        .name = name,
        .name_file = file_path_join(config->run_dir, CONFIG_CTL_SOCKET),
        .vacant = first,
        .closing = CreateEventW(NULL, TRUE, FALSE, NULL),
    };
    return local;
}

bool adm_local_feed(struct adm_local *local, struct MHD_Daemon *daemon, struct fault *fault)
{
    if (!file_replace(local->name_file, bytes_str(local->name), fault))
        return false;
    local->daemon = daemon;
    if (uv_thread_create(&local->thread, serve, local) == 0)
        return true;
    local->daemon = NULL;
    return fault_set(fault, FAULT_UNAVAILABLE, "%s: cannot start a thread", local->name);
}

void adm_local_close(struct adm_local *local)
{
    if (!local)
        return;
    SetEvent(local->closing);
    if (local->daemon)
        uv_thread_join(&local->thread);
    uv_fs_t request;
    uv_fs_unlink(NULL, &request, local->name_file, NULL);
    uv_fs_req_cleanup(&request);
    CloseHandle(local->vacant);
    CloseHandle(local->closing);
    free(local->name_file);
    free(local->name);
    free(local);
}
