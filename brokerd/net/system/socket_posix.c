#include "brokerd/net/system/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MAX_PARTS = 1024, MAX_RESERVED_DESCRIPTORS = 64 };

static int last_error(void)
{
    return errno == EINTR ? UV_EAGAIN : uv_translate_sys_error(errno);
}

/* accept() passes on an error that the new connection has met already. */
static bool concerns_one_peer(int error)
{
    return error == ECONNRESET || error == ENOTCONN || error == EPROTO || error == ENETDOWN ||
           error == ENETUNREACH || error == EHOSTDOWN || error == EHOSTUNREACH;
}

int bk_socket_accept(uv_os_sock_t listener, uv_os_sock_t *out, struct address *peer)
{
    struct sockaddr_storage from;
    socklen_t size = sizeof from;
    *out = accept4(listener, (struct sockaddr *)&from, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (*out < 0)
        return concerns_one_peer(errno) ? UV_ECONNABORTED : last_error();
    if (!address_from_sockaddr(peer, (struct sockaddr *)&from))
        *peer = (struct address){ 0 };
    return 0;
}

int bk_socket_connect(const struct addrinfo *to, uv_os_sock_t *out)
{
    int fd = socket(to->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return last_error();
    if (connect(fd, to->ai_addr, to->ai_addrlen) != 0 && errno != EINPROGRESS) {
        int error = last_error();
        close(fd);
        return error;
    }
    *out = fd;
    return 0;
}

int bk_socket_error(uv_os_sock_t socket)
{
    int error = 0;
    socklen_t size = sizeof error;
    if (getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &size) != 0)
        return last_error();
    return uv_translate_sys_error(error);
}

void bk_socket_no_delay(uv_os_sock_t socket)
{
    int on = 1;
    (void)setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on); /* fails on local sockets */
}

bool bk_socket_is_surplus(uv_os_sock_t socket)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return false;
    rlim_t reserved = limit.rlim_cur / 8;
    if (reserved > MAX_RESERVED_DESCRIPTORS)
        reserved = MAX_RESERVED_DESCRIPTORS;
    /* A new descriptor has the lowest free number, so all below it are in use. */
    return (rlim_t)socket >= limit.rlim_cur - reserved;
}

void bk_socket_renumber(uv_os_sock_t *socket)
{
    int lowest = fcntl(*socket, F_DUPFD_CLOEXEC, 0);
    if (lowest < 0)
        return;
    close(*socket);
    *socket = lowest;
}

ssize_t bk_socket_receive(uv_os_sock_t socket, uint8_t *buffer, size_t size)
{
    ssize_t got = recv(socket, buffer, size, 0);
    if (got == 0)
        return UV_EOF;
    return got < 0 ? last_error() : got;
}

static ssize_t send_gathered(uv_os_sock_t socket, const struct bytes *parts, size_t count)
{
    struct iovec vector[MAX_PARTS];
    struct msghdr message = { .msg_iov = vector,
                              .msg_iovlen = count < MAX_PARTS ? count : MAX_PARTS };
    for (size_t i = 0; i < message.msg_iovlen; i++)
        vector[i] = (struct iovec){ (void *)parts[i].ptr, parts[i].len };
    return sendmsg(socket, &message, MSG_NOSIGNAL);
}

ssize_t bk_socket_send(uv_os_sock_t socket, const struct bytes *parts, size_t count)
{
    ssize_t sent = count == 1 ? send(socket, parts->ptr, parts->len, MSG_NOSIGNAL)
                              : send_gathered(socket, parts, count);
    return sent < 0 ? last_error() : sent;
}

void bk_socket_stop_sending(uv_os_sock_t socket)
{
    (void)shutdown(socket, SHUT_WR);
}

void bk_socket_stop_both(uv_os_sock_t socket)
{
    (void)shutdown(socket, SHUT_RDWR);
}

void bk_socket_close(uv_os_sock_t socket)
{
    close(socket);
}
