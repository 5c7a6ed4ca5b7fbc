/* How adminsrv gives brokerd a WebSocket that it has upgraded. For each one it connects to
 * <runDir>/handover.sock, sends one message with the socket attached, and hangs up:
 *
 *     version (1) | flags (1; bit 0: TLS) | client IP (16) | client port (2, big-endian) | early
 *
 * Channels and sockets are non-blocking, and closed by whoever holds them. */
#pragma once

#include <uv.h>

#include "common/base/address.h"
#include "common/base/bytes.h"
#include "common/base/fault.h"

enum { HANDOVER_HEADER_SIZE = 20, HANDOVER_MAX_EARLY = 65536 };

struct handover {
    struct address client;
    bool over_tls;      /* the socket is the plain end of adminsrv's TLS relay */
    struct bytes early; /* what the client sent behind its request, already read */
};

void handover_encode(const struct handover *handover, uint8_t header[HANDOVER_HEADER_SIZE]);
/* out borrows from message. False for another version. */
bool handover_decode(struct bytes message, struct handover *out);

bool handover_listen(const char *path, uv_os_sock_t *listener, struct fault *fault);

/* These return 0 or a libuv error. */
int handover_connect(const char *path, uv_os_sock_t *channel);
/* The sender keeps its own copy of socket. */
int handover_send(uv_os_sock_t channel, const struct handover *handover, uv_os_sock_t socket);
/* out borrows from buffer. UV_EAGAIN before the message is there, UV_EOF if none will come, and
 * UV_EMFILE if there was no room for the socket. */
int handover_receive(uv_os_sock_t channel, uv_buf_t buffer, struct handover *out,
                     uv_os_sock_t *socket);
void handover_close(uv_os_sock_t channel);
