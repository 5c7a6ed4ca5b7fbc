/* The hand-over by WSADuplicateSocket(). brokerd can only poll sockets, so a channel is a loopback
 * connection. Any local user could make one; therefore brokerd posts its port together with a
 * secret, in shared memory that only its own account can read and that goes when it does. A ticket
 * with that secret comes before the message. */
#include "proto-ipc/websocket/handover.h"

#include <openssl/crypto.h>
#include <openssl/rand.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/daemon/listen.h"
#include "common/platform/security.h"
#include "common/platform/socket.h"
#include "common/platform/text.h"

enum { SECRET_SIZE = 32, PATIENCE_MS = 1000 };

struct notice {
    struct sockaddr_in address;
    DWORD process_id;
    uint8_t secret[SECRET_SIZE];
};

struct ticket {
    uint8_t secret[SECRET_SIZE];
    WSAPROTOCOL_INFOW socket;
    uint32_t message_size;
};

/* brokerd's own, or in adminsrv the one that this thread's latest channel was opened by. */
static _Thread_local struct notice notice;

/* The memory stays mapped for as long as the process lives. */
static bool post_notice(const char *name, struct fault *fault)
{
    HANDLE memory = CreateFileMappingA(INVALID_HANDLE_VALUE, windows_private(), PAGE_READWRITE, 0,
                                       sizeof notice, name);
    struct notice *shared = memory ? MapViewOfFile(memory, FILE_MAP_WRITE, 0, 0, 0) : NULL;
    if (!shared)
        return windows_fail(fault, GetLastError(), "cannot create %s", name);
    if (!windows_owner_is_trusted(memory))
        return fault_set(fault, FAULT_UNAVAILABLE, "%s is held by another user", name);
    *shared = notice;
    return true;
}

static bool read_notice(const char *name)
{
    HANDLE memory = OpenFileMappingA(FILE_MAP_READ | READ_CONTROL, FALSE, name);
    if (!memory)
        return false;
    const struct notice *shared = windows_owner_is_trusted(memory)
                                      ? MapViewOfFile(memory, FILE_MAP_READ, 0, 0, sizeof notice)
                                      : NULL;
    if (shared) {
        notice = *shared;
        UnmapViewOfFile(shared);
    }
    CloseHandle(memory);
    return shared != NULL;
}

bool handover_listen(const char *path, uv_os_sock_t *listener, struct fault *fault)
{
    struct sockaddr *address = (struct sockaddr *)&notice.address;
    int size = sizeof notice.address;
    uv_ip4_addr("127.0.0.1", 0, &notice.address);
    notice.process_id = GetCurrentProcessId();
    int error = RAND_bytes(notice.secret, SECRET_SIZE) == 1
                    ? listen_bind(address, sizeof notice.address, listener)
                    : UV_EIO;
    if (error)
        return fault_set(fault, FAULT_UNAVAILABLE, "cannot listen for %s: %s", path,
                         uv_strerror(error));
    getsockname(*listener, address, &size);
    if (post_notice(path, fault))
        return true;
    closesocket(*listener);
    return false;
}

/* Both ends are ours, and the message is sent at once, so neither really waits. */
static void make_blocking(SOCKET channel)
{
    u_long off = 0;
    const DWORD patience_ms = PATIENCE_MS;
    ioctlsocket(channel, FIONBIO, &off);
    setsockopt(channel, SOL_SOCKET, SO_RCVTIMEO, (const char *)&patience_ms, sizeof patience_ms);
    setsockopt(channel, SOL_SOCKET, SO_SNDTIMEO, (const char *)&patience_ms, sizeof patience_ms);
}

int handover_connect(const char *path, uv_os_sock_t *channel)
{
    if (!read_notice(path))
        return UV_ECONNREFUSED;
    *channel = windows_open_socket(AF_INET);
    if (*channel == INVALID_SOCKET)
        return windows_socket_error();
    make_blocking(*channel);
    if (connect(*channel, (struct sockaddr *)&notice.address, sizeof notice.address) == 0)
        return 0;
    int error = windows_socket_error();
    closesocket(*channel);
    return error;
}

int handover_send(uv_os_sock_t channel, const struct handover *handover, uv_os_sock_t socket)
{
    if (handover->early.len > HANDOVER_MAX_EARLY)
        return UV_EMSGSIZE;
    struct ticket ticket = { .message_size = HANDOVER_HEADER_SIZE + (uint32_t)handover->early.len };
    memcpy(ticket.secret, notice.secret, SECRET_SIZE);
    uint8_t header[HANDOVER_HEADER_SIZE];
    handover_encode(handover, header);
    WSABUF parts[] = {
        { sizeof ticket, (char *)&ticket },
        { sizeof header, (char *)header },
        { (ULONG)handover->early.len, (char *)handover->early.ptr },
    };
    DWORD sent;
    if (WSADuplicateSocketW(socket, notice.process_id, &ticket.socket) != 0 ||
        WSASend(channel, parts, ARRAY_LEN(parts), &sent, 0, NULL, NULL) != 0)
        return windows_socket_error();
    return 0;
}

static bool receive_message(SOCKET channel, uv_buf_t buffer, size_t size, struct handover *out)
{
    if (size > buffer.len)
        return false;
    make_blocking(channel);
    for (size_t have = 0; have < size;) {
        int got = recv(channel, buffer.base + have, (int)(size - have), 0);
        if (got <= 0)
            return false;
        have += (size_t)got;
    }
    return handover_decode(bytes_of(buffer.base, size), out);
}

int handover_receive(uv_os_sock_t channel, uv_buf_t buffer, struct handover *out,
                     uv_os_sock_t *socket)
{
    struct ticket ticket;
    int got = recv(channel, (char *)&ticket, sizeof ticket, 0);
    if (got <= 0)
        return got == 0 ? UV_EOF : windows_socket_error();
    /* A ticket fits one segment, and a stranger is never waited for. */
    if (got != sizeof ticket || CRYPTO_memcmp(ticket.secret, notice.secret, SECRET_SIZE) != 0)
        return UV_EPROTO;

    *socket = WSASocketW(FROM_PROTOCOL_INFO, FROM_PROTOCOL_INFO, FROM_PROTOCOL_INFO, &ticket.socket,
                         0, WSA_FLAG_OVERLAPPED | WSA_FLAG_NO_HANDLE_INHERIT);
    if (*socket == INVALID_SOCKET)
        return windows_socket_error();
    u_long on = 1;
    if (ioctlsocket(*socket, FIONBIO, &on) == 0 &&
        receive_message(channel, buffer, ticket.message_size, out))
        return 0;
    closesocket(*socket);
    return UV_EPROTO;
}

void handover_close(uv_os_sock_t channel)
{
    closesocket(channel);
}
