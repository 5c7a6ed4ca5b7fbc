#include "common/platform/wait.h"

void wait_for_socket(uv_os_sock_t socket, bool or_writable, int timeout_ms)
{
    WSAPOLLFD watch = { .fd = socket, .events = or_writable ? POLLIN | POLLOUT : POLLIN };
    (void)WSAPoll(&watch, 1, timeout_ms);
}
