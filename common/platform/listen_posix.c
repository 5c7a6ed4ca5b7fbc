#include "common/platform/listen.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

/* The system caps it; a fleet that reconnects at once needs all there is. */
enum { BACKLOG = 65535 };

/* These return a descriptor or a libuv error. */

static int abandon(int fd)
{
    int error = uv_translate_sys_error(errno);
    close(fd);
    return error;
}

static int open_socket(int family, int type)
{
    int fd = socket(family, type, 0);
    if (fd < 0)
        return uv_translate_sys_error(errno);
    if (fcntl(fd, F_SETFD, FD_CLOEXEC) != 0 || fcntl(fd, F_SETFL, O_NONBLOCK) != 0)
        return abandon(fd);
    return fd;
}

static int bind_tcp(const struct addrinfo *info)
{
    const int on = 1;
    const int off = 0;
    int fd = open_socket(info->ai_family, SOCK_STREAM);
    if (fd < 0)
        return fd;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (info->ai_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
    if (bind(fd, info->ai_addr, info->ai_addrlen) != 0 || listen(fd, BACKLOG) != 0)
        return abandon(fd);
    return fd;
}

static int bind_host(const char *host, uint16_t port)
{
    const struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
    struct addrinfo *found = NULL;
    char service[sizeof "65535"];
    (void)snprintf(service, sizeof service, "%u", port);
    if (getaddrinfo(host, service, &hints, &found) != 0 || !found)
        return UV_EAI_NONAME;
    const struct addrinfo *ipv4 = found;
    while (ipv4 && ipv4->ai_family != AF_INET)
        ipv4 = ipv4->ai_next;
    int fd = bind_tcp(ipv4 ? ipv4 : found);
    freeaddrinfo(found);
    return fd;
}

enum listen_result listen_tcp(const struct listen_address *address, uv_os_sock_t *out,
                              struct fault *fault)
{
    bool everywhere = !address->host[0];
    int fd = bind_host(everywhere ? "::" : address->host, address->port);
    if (everywhere && (fd == UV_EAFNOSUPPORT || fd == UV_EADDRNOTAVAIL))
        fd = bind_host("0.0.0.0", address->port);
    if (fd >= 0) {
        *out = fd;
        return LISTEN_BOUND;
    }
    fault_format(fault, FAULT_UNAVAILABLE, "%s: cannot listen on %s: %s", address->key,
                 address->text, uv_strerror(fd));
    return fd == UV_EADDRNOTAVAIL || fd == UV_EAI_NONAME ? LISTEN_NOT_YET : LISTEN_FAILED;
}

/* Whether a live process listens there, such as another instance given the same runDir. */
static bool is_served(const struct sockaddr_un *address, int type)
{
    int fd = open_socket(AF_UNIX, type);
    if (fd < 0)
        return false;
    bool served = connect(fd, (const struct sockaddr *)address, sizeof *address) == 0;
    close(fd);
    return served;
}

static int bind_local(const char *path, int type)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    struct stat old;
    if (strlen(path) >= sizeof address.sun_path)
        return UV_ENAMETOOLONG;
    bytes_put((uint8_t *)address.sun_path, bytes_str(path));
    if (lstat(path, &old) == 0 && S_ISSOCK(old.st_mode) && !is_served(&address, type))
        unlink(path);

    int fd = open_socket(AF_UNIX, type);
    if (fd < 0)
        return fd;
    /* Nobody can connect before listen(), so the mode is set in time. */
    if (bind(fd, (const struct sockaddr *)&address, sizeof address) != 0 ||
        chmod(path, 0600) != 0 || listen(fd, BACKLOG) != 0)
        return abandon(fd);
    return fd;
}

bool listen_local(const char *path, int type, uv_os_sock_t *out, struct fault *fault)
{
    int fd = bind_local(path, type);
    if (fd < 0)
        return fault_set(fault, FAULT_UNAVAILABLE, "cannot listen on %s: %s", path,
                         uv_strerror(fd));
    *out = fd;
    return true;
}
