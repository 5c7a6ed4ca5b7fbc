/* The hand-over as one SOCK_SEQPACKET message with SCM_RIGHTS. A channel per socket means that a
 * send never waits, and that connecting tells whether brokerd is there. */
#include "proto-ipc/websocket/handover.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/base/mem.h"
#include "common/daemon/listen.h"

union one_descriptor {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
};

bool handover_listen(const char *path, uv_os_sock_t *listener, struct fault *fault)
{
    return listen_local(path, SOCK_SEQPACKET, listener, fault);
}

int handover_connect(const char *path, uv_os_sock_t *channel)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    if (strlen(path) >= sizeof address.sun_path)
        return UV_ENAMETOOLONG;
    memcpy(address.sun_path, path, strlen(path) + 1);

    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return uv_translate_sys_error(errno);
    if (connect(fd, (struct sockaddr *)&address, sizeof address) != 0) {
        int error = uv_translate_sys_error(errno);
        close(fd);
        return error;
    }
    *channel = fd;
    return 0;
}

int handover_send(uv_os_sock_t channel, const struct handover *handover, uv_os_sock_t socket)
{
    if (handover->early.len > HANDOVER_MAX_EARLY)
        return UV_EMSGSIZE;
    uint8_t header[HANDOVER_HEADER_SIZE];
    handover_encode(handover, header);
    struct iovec parts[] = {
        { header, sizeof header },
        { (void *)handover->early.ptr, handover->early.len },
    };
    union one_descriptor control;
    memset(&control, 0, sizeof control);
    control.header.cmsg_len = CMSG_LEN(sizeof socket);
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(&control.header), &socket, sizeof socket);

    struct msghdr message = { .msg_iov = parts,
                              .msg_iovlen = ARRAY_LEN(parts),
                              .msg_control = &control,
                              .msg_controllen = sizeof control };
    return sendmsg(channel, &message, MSG_NOSIGNAL) < 0 ? uv_translate_sys_error(errno) : 0;
}

int handover_receive(uv_os_sock_t channel, uv_buf_t buffer, struct handover *out,
                     uv_os_sock_t *socket)
{
    struct iovec part = { buffer.base, buffer.len };
    union one_descriptor control;
    struct msghdr message = { .msg_iov = &part,
                              .msg_iovlen = 1,
                              .msg_control = &control,
                              .msg_controllen = CMSG_LEN(sizeof *socket) };
    ssize_t got = recvmsg(channel, &message, MSG_CMSG_CLOEXEC);
    if (got <= 0)
        return got == 0 ? UV_EOF : uv_translate_sys_error(errno);

    struct cmsghdr *attached = CMSG_FIRSTHDR(&message);
    if (!attached || attached->cmsg_type != SCM_RIGHTS)
        return message.msg_flags & MSG_CTRUNC ? UV_EMFILE : UV_EPROTO;
    memcpy(socket, CMSG_DATA(attached), sizeof *socket);
    if (message.msg_flags & MSG_TRUNC ||
        !handover_decode(bytes_of(buffer.base, (size_t)got), out)) {
        close(*socket);
        return UV_EPROTO;
    }
    return 0;
}

void handover_close(uv_os_sock_t channel)
{
    close(channel);
}
