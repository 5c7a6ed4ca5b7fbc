/* What the files of net/ share.
 *
 * A connection passes through the phases that it needs, in the order below. Its bytes pass through
 * buffers that all connections share, so an idle one holds none, and an open plain one is nothing
 * but its struct bk_conn.
 *
 *   net.c       batches, deadlines, the certificate    input.c      socket to handler
 *   listener.c  accepting                              output.c     writer to socket
 *   dial.c      connecting                             handshake.c  TLS handshakes on workers
 *   conn.c      phases and lifetime */
#pragma once

#include "brokerd/net/dial.h"
#include "brokerd/net/poller.h"
#include "brokerd/net/socket.h"
#include "brokerd/net/tls.h"
#include "brokerd/net/websocket.h"
#include "common/base/buf.h"
#include "common/containers/heap.h"
#include "common/containers/list.h"
#include "common/containers/slab.h"
#include "common/tls/selfsigned.h"

enum {
    BK_READ_SIZE = 256 * 1024,
    BK_HANDSHAKE_TIMEOUT_MS = 10000, /* of a dialled connection, and until the settings are known */
};

enum bk_phase {
    BK_PHASE_HANDOVER, /* the socket is adminsrv's channel, until the client's arrives on it */
    BK_PHASE_DIAL,
    BK_PHASE_PROXY,
    BK_PHASE_TLS,
    BK_PHASE_UPGRADE,
    BK_PHASE_OPEN,
    BK_PHASE_CLOSING, /* its user has let go; it sends what is left and waits for the peer */
    BK_PHASE_DEAD,    /* without a socket, waiting to be freed */
};

/* What only some connections need, or only for a while. */
struct bk_layers {
    struct bk_conn *conn;
    const struct bk_dial_handler *dialler; /* until a dialled connection is open */
    const struct bk_conn_handler *handler; /* of a dialled one; others have the net's */
    struct bk_dial *dial;
    struct bk_tls *tls;
    struct bk_ws ws;
    struct buf head;    /* an unfinished PROXY header or upgrade request */
    struct buf backlog; /* wrapped for the wire, and not yet taken by the socket */
    int64_t handshake_serial;
    struct heap_node deadline;
    struct heap_node in_stuck;    /* of net->stuck_handshakes */
    struct list_node in_arriving; /* of net->arriving */
    int64_t accepted_ms;
    struct address peer;
};

struct bk_conn {
    struct bk_net *net;
    union {
        void *user;
        struct bk_conn *next_dead;
    };
    struct bk_layers *layers; /* NULL while it is open and plain */
    struct bk_watch watch;
    uint8_t phase;     /* enum bk_phase */
    uint8_t transport; /* enum bk_transport */
    bool paused : 1;
    bool owes_writable : 1;
    bool heard : 1;     /* something has arrived */
    bool peer_done : 1; /* nothing more will */
    bool broken : 1;    /* nothing can be sent */
    bool lent : 1;      /* to a worker: it is neither read nor freed meanwhile */
};

struct bk_net {
    uv_loop_t *loop;
    const struct config *config;
    const struct bk_net_handler *handler;
    void *context;
    struct bk_poller *poller;
    struct tls_server *tls; /* NULL without a TLS listener */
    struct selfsigned_review review;
    struct list listeners;
    struct list arriving; /* of struct bk_layers: clients before their CONNECT, oldest first */
    int64_t connect_timeout_ms;

    struct heap deadlines; /* of struct bk_layers */
    uv_timer_t timer;
    int64_t timer_due_ms;
    int64_t refresh_due_ms;

    struct heap waiting_handshakes; /* keyed by their serials */
    struct heap stuck_handshakes;   /* of struct bk_layers, by the same; see handshake.c */
    int64_t last_handshake_serial;
    unsigned running_handshakes;
    unsigned max_running_handshakes;

    struct slab conns;
    struct bk_conn *dead;
    size_t conn_count;
    bool closing;

    /* A handler may write while it holds what was read, so each direction has its own. */
    uint8_t *received; /* BK_READ_SIZE */
    struct buf decrypted;
    struct buf gathered;
    struct buf wire;
};

static inline bool bk_conn_has_tls(const struct bk_conn *conn)
{
    return conn->layers && conn->layers->tls;
}

static inline bool bk_conn_is_websocket(const struct bk_conn *conn)
{
    return conn->transport == BK_TRANSPORT_WS || conn->transport == BK_TRANSPORT_WSS;
}

static inline size_t bk_conn_backlog(const struct bk_conn *conn)
{
    return conn->layers ? conn->layers->backlog.len : 0;
}

/* net.c. Every callback from libuv that can reach a handler is a batch. */
void bk_net_begin(struct bk_net *net);
void bk_net_end(struct bk_net *net);
/* Makes sure that a batch runs by due_ms, on the loop's clock. */
void bk_net_wake_by(struct bk_net *net, int64_t due_ms);
void bk_net_report(struct bk_net *net, enum event_type type, enum reason why,
                   const struct address *peer, const char *detail);

/* listener.c */
bool bk_listeners_open(struct bk_net *net, struct fault *fault);
void bk_listeners_close(struct bk_net *net);

/* conn.c */
struct bk_conn *bk_conn_new(struct bk_net *net, uv_os_sock_t socket, enum bk_transport transport,
                            enum bk_phase phase);
/* Starts a client on its handshakes, at phase. */
void bk_conn_arrive(struct bk_conn *conn, enum bk_phase phase);
/* Whether a new client may keep *socket, which may be replaced by a copy with a lower number. */
bool bk_conn_find_room(struct bk_net *net, uv_os_sock_t *socket);
void bk_conn_set_deadline(struct bk_conn *conn, int64_t delay_ms);
/* Moves on to phase, or to the first after it that the transport has. */
void bk_conn_advance(struct bk_conn *conn, enum bk_phase phase);
/* Asks the poller for the events that the connection now needs. */
void bk_conn_watch(struct bk_conn *conn);
void bk_conn_drop_socket(struct bk_conn *conn);
void bk_conn_ready(struct bk_conn *conn, unsigned events);
void bk_conn_expire(struct bk_conn *conn);
/* Closes, and tells the user, or records the refusal where there is none yet. */
void bk_conn_fail(struct bk_conn *conn, struct bk_ending ending);
/* Closes at once and tells nobody. */
void bk_conn_destroy(struct bk_conn *conn);
/* Ends a loan to a worker. False if the connection was destroyed meanwhile. */
bool bk_conn_take_back(struct bk_conn *conn);
void bk_conn_free(struct bk_conn *conn);

/* input.c */
void bk_net_input_read(struct bk_conn *conn);
/* Handles len bytes as if they had just been read, and may overwrite them. */
void bk_net_input_feed(struct bk_conn *conn, uint8_t *data, size_t len);

/* output.c. What the socket does not take goes to the backlog. */
void bk_net_output_raw(struct bk_conn *conn, struct bytes wire);
/* Through TLS where there is any, but not in a WebSocket frame. */
void bk_net_output_secured(struct bk_conn *conn, struct bytes data);
void bk_net_output_close_notice(struct bk_conn *conn);
void bk_net_output_flush(struct bk_conn *conn);

/* handshake.c: queues one step, with a copy of what has arrived. */
void bk_handshake_step(struct bk_conn *conn, struct bytes in);

/* dial.c */
void bk_dial_ready(struct bk_conn *conn);
void bk_dial_expire(struct bk_conn *conn);
void bk_dial_free(struct bk_dial *dial); /* accepts NULL */

static inline const struct bk_conn_handler *bk_conn_handler(const struct bk_conn *conn)
{
    return conn->layers && conn->layers->handler ? conn->layers->handler
                                                 : &conn->net->handler->conn;
}
