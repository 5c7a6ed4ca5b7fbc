/* The seam between sockets and MQTT: bytes in, bytes out, pause, close. PROXY, TLS and WebSocket
 * are layers behind it. Event-loop thread only.
 *
 * No handler is ever called from inside a bk_conn_* function, and a handler may call any of them
 * on any connection. */
#pragma once

#include <uv.h>

#include "common/base/address.h"
#include "common/base/bytes.h"
#include "common/base/fault.h"
#include "proto-ipc/reasons/reason.h"

struct config;
struct listen_address;
struct bk_net;
struct bk_conn;

enum bk_transport { BK_TRANSPORT_TCP, BK_TRANSPORT_TLS, BK_TRANSPORT_WS, BK_TRANSPORT_WSS };

struct bk_conn_handler {
    /* data is valid during the call, and taken whole. */
    void (*received)(void *user, struct bytes data);
    /* Once after each short bk_conn_write(), when there is room again. */
    void (*writable)(void *user);
    /* The peer or the network ended it, and all that it sent has been received. The connection
     * is gone: it must not be used or closed. detail may be NULL. */
    void (*closed)(void *user, enum reason why, const char *detail);
};

struct bk_net_handler {
    struct bk_conn_handler conn;
    /* A client's handshakes are done. Returns the user for its conn handler. */
    void *(*accepted)(void *context, struct bk_conn *conn);
    /* Something to record that has no accepted connection: EVENT_REFUSED for a client turned
     * away below MQTT, EVENT_SYSTEM (peer NULL) for the listeners and certificates. */
    void (*report)(void *context, enum event_type type, enum reason why, const struct address *peer,
                   const char *detail);
    /* Before each batch of conn handler calls: the place to read the clock. */
    void (*awake)(void *context);
    /* Revocation lists were loaded anew. From then on no certificate that they name is accepted;
     * connections that were accepted before are the handler's to close. May be NULL. */
    void (*revocations_changed)(void *context);
};

/* Binds the listeners of config, and the socket on which adminsrv hands WebSockets over. Borrows
 * config and handler until bk_net_close(). */
struct bk_net *bk_net_open(uv_loop_t *loop, const struct config *config,
                           const struct bk_net_handler *handler, void *context,
                           struct fault *fault);
/* Stops accepting, lets closed connections finish sending for a moment, and frees everything as
 * the loop runs out. Every accepted or dialled connection must have been closed first. */
void bk_net_close(struct bk_net *net);
/* The time for a client's PROXY, TLS and WebSocket handshakes together, from the next client on. */
void bk_net_set_connect_timeout(struct bk_net *net, int64_t ms);

/* Returns how many bytes were taken, with at most one system call in the usual case. After a
 * short count, the next write must start with the bytes that were left. A broken connection
 * takes everything, and reports closed later. */
size_t bk_conn_write(struct bk_conn *conn, const struct bytes *parts, size_t count);
/* While paused nothing is read, and a hang-up waits behind the unread data without spinning. */
void bk_conn_pause(struct bk_conn *conn, bool paused);
/* No handler is called afterwards. What was written still reaches a peer that reads, even if it
 * has sent more than was read. */
void bk_conn_close(struct bk_conn *conn);
/* An accepted client's CONNECT has arrived whole. Until then a slow client may be closed to make
 * room for a new one, when descriptors run out. */
void bk_conn_got_connect(struct bk_conn *conn);

/* The peer's real address, after PROXY or a hand-over. Only for the accepted and connected
 * handlers, which copy it. */
const struct address *bk_conn_peer(const struct bk_conn *conn);
enum bk_transport bk_conn_transport(const struct bk_conn *conn);
/* With tls.usernameFromCn, the common name of the verified client certificate; otherwise empty.
 * Valid until the connection ends. */
struct bytes bk_conn_certificate_name(const struct bk_conn *conn);

/* Names the verified client certificate and the authorities above it, in a few dozen bytes that
 * keep their meaning across restarts; empty without one. Valid until the connection ends. */
struct bytes bk_conn_certificate_id(const struct bk_conn *conn);
/* Whether the revocation lists in force name any of them. False for an empty id. */
bool bk_net_certificate_revoked(const struct bk_net *net, struct bytes id);

struct bk_listener_status {
    const struct listen_address *address;
    bool listening; /* otherwise it waits for its address */
};

/* Describes the listener at index, counting those that are on; false past the last. */
bool bk_net_listener(const struct bk_net *net, size_t index, struct bk_listener_status *out);
/* When the certificate in use expires, in UTC. False where no listener of ours has one. */
bool bk_net_certificate_expiry(const struct bk_net *net, int64_t *utc_ms);
