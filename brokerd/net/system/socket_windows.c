#include "brokerd/net/system/socket.h"

#include "common/platform/socket.h"

/* Windows takes all that one call offers, however slow the reader, so a call offers little. */
enum { MAX_PARTS = 1024, MAX_SEND_SIZE = 256 * 1024 };

int bk_socket_accept(uv_os_sock_t listener, uv_os_sock_t *out, struct address *peer)
{
    struct sockaddr_storage from;
    int size = sizeof from;
    *out = accept(listener, (struct sockaddr *)&from, &size); /* non-blocking, like its listener */
    if (*out == INVALID_SOCKET) {
        int error = WSAGetLastError();
        return error == WSAECONNRESET || error == WSAENOTCONN ? UV_ECONNABORTED
                                                              : windows_socket_error();
    }
    if (!address_from_sockaddr(peer, (struct sockaddr *)&from))
        *peer = (struct address){ 0 };
    return 0;
}

int bk_socket_connect(const struct addrinfo *to, uv_os_sock_t *out)
{
    SOCKET socket = windows_open_socket(to->ai_family);
    if (socket == INVALID_SOCKET)
        return windows_socket_error();
    int error = connect(socket, to->ai_addr, (int)to->ai_addrlen) ? windows_socket_error() : 0;
    if (error && error != UV_EAGAIN) {
        closesocket(socket);
        return error;
    }
    *out = socket;
    return 0;
}

int bk_socket_error(uv_os_sock_t socket)
{
    int error = 0;
    int size = sizeof error;
    if (getsockopt(socket, SOL_SOCKET, SO_ERROR, (char *)&error, &size) != 0)
        return windows_socket_error();
    return uv_translate_sys_error(error);
}

void bk_socket_no_delay(uv_os_sock_t socket)
{
    const BOOL on = TRUE;
    (void)setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, (const char *)&on, sizeof on);
}

/* Sockets and files do not draw on one small table here. */
bool bk_socket_is_surplus(uv_os_sock_t socket)
{
    (void)socket;
    return false;
}

void bk_socket_renumber(uv_os_sock_t *socket)
{
    (void)socket;
}

ssize_t bk_socket_receive(uv_os_sock_t socket, uint8_t *buffer, size_t size)
{
    int got = recv(socket, (char *)buffer, (int)size, 0);
    if (got > 0)
        return got;
    return got == 0 || WSAGetLastError() == WSAESHUTDOWN ? UV_EOF : windows_socket_error();
}

ssize_t bk_socket_send(uv_os_sock_t socket, const struct bytes *parts, size_t count)
{
    WSABUF vector[MAX_PARTS];
    DWORD used = 0;
    for (size_t room = MAX_SEND_SIZE; room && used < count && used < MAX_PARTS; used++) {
        size_t len = parts[used].len < room ? parts[used].len : room;
        vector[used] = (WSABUF){ (ULONG)len, (char *)parts[used].ptr };
        room -= len;
    }
    DWORD sent;
    if (WSASend(socket, vector, used, &sent, 0, NULL, NULL) != 0)
        return windows_socket_error();
    return (ssize_t)sent;
}

void bk_socket_stop_sending(uv_os_sock_t socket)
{
    (void)shutdown(socket, SD_SEND);
}

void bk_socket_stop_both(uv_os_sock_t socket)
{
    (void)shutdown(socket, SD_BOTH);
}

void bk_socket_close(uv_os_sock_t socket)
{
    closesocket(socket);
}
