/* The callbacks and values by which net/ speaks to its user. */
#pragma once

#include "common/base/address.h"
#include "common/base/bytes.h"
#include "proto-ipc/reasons/reason.h"

struct config;
struct listen_address;
struct bk_net;
struct bk_conn;

enum bk_transport { BK_TRANSPORT_TCP, BK_TRANSPORT_TLS, BK_TRANSPORT_WS, BK_TRANSPORT_WSS };

enum { BK_MAX_LENT_PARTS = 64 };

struct bk_conn_handler {
    /* data is valid during the call, and taken whole. */
    void (*received)(void *user, struct bytes data);
    /* Once after a short bk_conn_write() or a loan that was not all sent, when there is room. */
    void (*writable)(void *user);
    /* The peer or the network ended it, and all that it sent has been received. The connection
     * is gone: it must not be used or closed. detail may be NULL. */
    void (*closed)(void *user, enum reason why, const char *detail);
};

struct bk_net_handler {
    struct bk_conn_handler conn;
    /* A client's handshakes are done. Returns the user for its conn handler. */
    void *(*accepted)(void *context, struct bk_conn *conn);
    /* A loan is over, and its first sent bytes went out. If that is not all, the loans behind it
     * come back unsent, and no other may be made until writable. user is NULL once the connection
     * has been closed or has ended. */
    void (*returned)(void *context, void *user, void *loan, size_t sent);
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

struct bk_dial_handler {
    /* From here on it is like an accepted connection. Returns the user for conn below. */
    void *(*connected)(void *context, struct bk_conn *conn);
    /* The connection is gone. cause is in plain words. */
    void (*failed)(void *context, const char *cause);
    const struct bk_conn_handler *conn;
};

struct bk_listener_status {
    const struct listen_address *address;
    bool listening; /* otherwise it waits for its address */
};
