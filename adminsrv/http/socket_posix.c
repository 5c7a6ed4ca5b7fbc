#include "adminsrv/http/socket.h"

#include <errno.h>
#include <microhttpd.h>
#include <poll.h>

#include "common/base/clock.h"

enum { LINGER_MS = 3000 };

static int socket_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

bool adm_socket_wait(struct MHD_Connection *connection, int duration_ms)
{
    struct pollfd watch = { .fd = socket_of(connection), .events = POLLIN };
    int64_t end_ms = clock_monotonic_ms() + duration_ms;
    for (int64_t left_ms = duration_ms; left_ms > 0; left_ms = end_ms - clock_monotonic_ms()) {
        if (poll(&watch, 1, (int)left_ms) <= 0)
            continue;
        char discard[16384];
        ssize_t count = recv(watch.fd, discard, sizeof discard, MSG_DONTWAIT);
        if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR))
            return false;
    }
    return true;
}

void adm_socket_linger(struct MHD_Connection *connection)
{
    shutdown(socket_of(connection), SHUT_WR);
    adm_socket_wait(connection, LINGER_MS);
}

void adm_socket_cut(struct MHD_Connection *connection)
{
    shutdown(socket_of(connection), SHUT_RDWR);
}
