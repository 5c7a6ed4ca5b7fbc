#include "common/platform/listen.h"

#include "common/platform/windows.h"

int windows_socket_error(void)
{
    int error = WSAGetLastError();
    return error == WSAESHUTDOWN ? UV_EPIPE : uv_translate_sys_error(error);
}

SOCKET windows_open_socket(int family)
{
    SOCKET socket = WSASocketW(family, SOCK_STREAM, IPPROTO_TCP, NULL, 0,
                               WSA_FLAG_OVERLAPPED | WSA_FLAG_NO_HANDLE_INHERIT);
    u_long on = 1;
    if (socket != INVALID_SOCKET)
        ioctlsocket(socket, FIONBIO, &on);
    return socket;
}

/* Here SO_REUSEADDR would let a taken port be taken again, and a restart does not need it. With
 * SO_EXCLUSIVEADDRUSE a restart would have to wait until the old connections have timed out. */
int listen_bind(const struct sockaddr *address, size_t size, uv_os_sock_t *out)
{
    const DWORD off = 0;
    SOCKET socket = windows_open_socket(address->sa_family);
    if (socket == INVALID_SOCKET)
        return windows_socket_error();
    if (address->sa_family == AF_INET6)
        setsockopt(socket, IPPROTO_IPV6, IPV6_V6ONLY, (const char *)&off, sizeof off);
    if (bind(socket, address, (int)size) != 0 || listen(socket, SOMAXCONN) != 0) {
        int error = windows_socket_error();
        closesocket(socket);
        return error;
    }
    *out = socket;
    return 0;
}
