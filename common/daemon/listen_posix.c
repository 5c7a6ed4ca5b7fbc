#include "common/daemon/listen.h"

#include <errno.h>
#include <fcntl.h>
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

int listen_bind(const struct sockaddr *address, size_t size, uv_os_sock_t *out)
{
    const int on = 1;
    const int off = 0;
    int fd = open_socket(address->sa_family, SOCK_STREAM);
    if (fd < 0)
        return fd;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (address->sa_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
    if (bind(fd, address, (socklen_t)size) != 0 || listen(fd, BACKLOG) != 0)
        return abandon(fd);
    *out = fd;
    return 0;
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
