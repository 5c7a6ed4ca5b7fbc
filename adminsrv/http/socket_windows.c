#include "adminsrv/http/socket.h"

#include <microhttpd.h>

#include "common/base/clock.h"

enum { LINGER_MS = 3000, SLICE_MS = 200 };

static SOCKET socket_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

/* A server that stops shuts its sockets down, which here wakes no poll but fails the next read. */
bool adm_socket_wait(struct MHD_Connection *connection, int duration_ms)
{
    WSAPOLLFD watch = { .fd = socket_of(connection), .events = POLLIN };
    int64_t end_ms = clock_monotonic_ms() + duration_ms;
    for (int64_t left_ms = duration_ms; left_ms > 0; left_ms = end_ms - clock_monotonic_ms()) {
        char discard[65536];
        int count = recv(watch.fd, discard, sizeof discard, 0);
        if (count == 0 || (count < 0 && WSAGetLastError() != WSAEWOULDBLOCK))
            return false;
        if (count < 0)
            WSAPoll(&watch, 1, left_ms < SLICE_MS ? (int)left_ms : SLICE_MS);
    }
    return true;
}

void adm_socket_linger(struct MHD_Connection *connection)
{
    shutdown(socket_of(connection), SD_SEND);
    adm_socket_wait(connection, LINGER_MS);
}

void adm_socket_cut(struct MHD_Connection *connection)
{
    shutdown(socket_of(connection), SD_BOTH);
}
