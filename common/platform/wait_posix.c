#include "common/platform/wait.h"

#include <poll.h>

void wait_for_socket(uv_os_sock_t socket, bool or_writable, int timeout_ms)
{
    struct pollfd watch = { .fd = socket, .events = or_writable ? POLLIN | POLLOUT : POLLIN };
    (void)poll(&watch, 1, timeout_ms);
}
