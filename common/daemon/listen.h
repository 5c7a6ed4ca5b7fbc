/* Listening sockets. They are non-blocking and not inherited; the caller closes them. */
#pragma once

#include <uv.h>

#include "common/config/config.h"

enum listen_result {
    LISTEN_BOUND,
    LISTEN_NOT_YET, /* the machine lacks the address or cannot resolve it: warn and try again */
    LISTEN_FAILED,  /* taken or forbidden */
};

enum { LISTEN_RETRY_MS = 1000 };

/* All addresses means IPv4 and IPv6 on one socket, or IPv4 alone where there is no IPv6. A host
 * name is resolved, which blocks, and its IPv4 address preferred. Success is logged; otherwise
 * fault says why, as "mqtt.tcp: cannot listen on :1883: address already in use". */
enum listen_result listen_tcp(const struct listen_address *address, uv_os_sock_t *out,
                              struct fault *fault);

/* Listens for TCP on exactly this address. Returns 0 or a libuv error. */
int listen_bind(const struct sockaddr *address, size_t size, uv_os_sock_t *out);

/* An owner-only Unix socket of the given type, such as SOCK_STREAM. It replaces a stale one. Not on
 * Windows. */
bool listen_local(const char *path, int type, uv_os_sock_t *out, struct fault *fault);
