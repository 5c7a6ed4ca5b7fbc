/* The system calls on non-blocking stream sockets. A negative result is a libuv error; UV_EAGAIN
 * means "not now". */
#pragma once

#include <uv.h>

#include "common/base/address.h"
#include "common/base/bytes.h"

#define BK_NO_SOCKET ((uv_os_sock_t)-1)

/* The peer of a local socket reads as zeros. */
int bk_socket_accept(uv_os_sock_t listener, uv_os_sock_t *out, struct address *peer);
/* Starts to connect. Once the socket is writable, bk_socket_error() tells how it went. */
int bk_socket_connect(const struct addrinfo *to, uv_os_sock_t *out);
int bk_socket_error(uv_os_sock_t socket);
/* Turns Nagle's algorithm off: writes are already gathered for each turn of the loop. Accepted
 * sockets inherit this from their listener. */
void bk_socket_no_delay(uv_os_sock_t socket);
/* Whether socket has taken one of the last descriptors, which are kept for the store, adminsrv and
 * the authentication sources. */
bool bk_socket_is_surplus(uv_os_sock_t socket);
/* Moves a socket that is not yet watched to the lowest free descriptor. */
void bk_socket_renumber(uv_os_sock_t *socket);

/* Both return a count of bytes. The end of the stream is UV_EOF. */
ssize_t bk_socket_receive(uv_os_sock_t socket, uint8_t *buffer, size_t size);
ssize_t bk_socket_send(uv_os_sock_t socket, const struct bytes *parts, size_t count);

void bk_socket_stop_sending(uv_os_sock_t socket);
/* Reading then gives what has already arrived, and the end of the stream. */
void bk_socket_stop_both(uv_os_sock_t socket);
void bk_socket_close(uv_os_sock_t socket);
