#include "common/daemon/listen.h"

#include "common/platform/socket.h"

static bool is_bound(const char *host, int port)
{
    struct sockaddr_in6 address;
    if (uv_ip6_addr(host, port, &address) != 0)
        uv_ip4_addr(host, port, (struct sockaddr_in *)&address);
    SOCKET probe = windows_open_socket(address.sin6_family);
    if (probe == INVALID_SOCKET)
        return false;
    bool bound = bind(probe, (struct sockaddr *)&address, sizeof address) != 0 &&
                 WSAGetLastError() == WSAEADDRINUSE;
    closesocket(probe);
    return bound;
}

/* Windows gives out "all addresses" while another program, such as a fresh Mosquitto, holds the
 * port on some of them, and that program then keeps their clients. */
static bool is_shadowed(const struct sockaddr *address)
{
    const struct sockaddr_in *v4 = (const struct sockaddr_in *)address;
    const struct sockaddr_in6 *v6 = (const struct sockaddr_in6 *)address;
    bool is_v6 = address->sa_family == AF_INET6;
    bool everywhere = is_v6 ? IN6_IS_ADDR_UNSPECIFIED(&v6->sin6_addr) : !v4->sin_addr.s_addr;
    int port = ntohs(is_v6 ? v6->sin6_port : v4->sin_port);
    return everywhere && (is_bound("127.0.0.1", port) || is_bound("0.0.0.0", port) ||
                          (is_v6 && is_bound("::1", port)));
}

/* Here SO_REUSEADDR would let a taken port be taken again, and a restart does not need it. With
 * SO_EXCLUSIVEADDRUSE a restart would have to wait until the old connections have timed out. */
int listen_bind(const struct sockaddr *address, size_t size, uv_os_sock_t *out)
{
    if (is_shadowed(address))
        return UV_EADDRINUSE;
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
