#include "common/daemon/listen.h"

#include <stdio.h>

#include "common/text/log.h"

static int bind_host(const char *host, uint16_t port, uv_os_sock_t *out)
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
    const struct addrinfo *chosen = ipv4 ? ipv4 : found;
    int error = listen_bind(chosen->ai_addr, chosen->ai_addrlen, out);
    freeaddrinfo(found);
    return error;
}

enum listen_result listen_tcp(const struct listen_address *address, uv_os_sock_t *out,
                              struct fault *fault)
{
    bool everywhere = !address->host[0];
    int error = bind_host(everywhere ? "::" : address->host, address->port, out);
    if (everywhere && (error == UV_EAFNOSUPPORT || error == UV_EADDRNOTAVAIL))
        error = bind_host("0.0.0.0", address->port, out);
    if (!error) {
        log_info("%s: listening on %s", address->key, address->text);
        return LISTEN_BOUND;
    }
    fault_format(fault, FAULT_UNAVAILABLE, "%s: cannot listen on %s: %s", address->key,
                 address->text, uv_strerror(error));
    return error == UV_EADDRNOTAVAIL || error == UV_EAI_NONAME ? LISTEN_NOT_YET : LISTEN_FAILED;
}
