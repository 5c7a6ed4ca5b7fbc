/* Connections to web.tlsAddr. Each is decrypted into one end of a socket pair, whose other end
 * libmicrohttpd serves, and passes to brokerd if it becomes a WebSocket. The front's thread only.
 */
#pragma once

#include <microhttpd.h>
#include <openssl/ssl.h>
#include <uv.h>

#include "common/containers/list.h"

enum { ADM_RELAY_BUFFER_SIZE = 64 * 1024 };

/* Starts zeroed, but for daemon. */
struct adm_relays {
    struct MHD_Daemon *daemon;
    struct list shaking_hands; /* oldest first */
    struct list established;
    struct list upgraded; /* of those, the WebSockets that have had no CONNACK; oldest first */
    size_t shaking_count;
    size_t established_count;
    char buffer[ADM_RELAY_BUFFER_SIZE];
};

/* Takes the connection that listener has announced. */
void adm_relays_accept(struct adm_relays *relays, uv_stream_t *listener, SSL_CTX *context,
                       unsigned handshake_timeout_s);
/* They are freed as the loop runs. */
void adm_relays_close(struct adm_relays *relays);
