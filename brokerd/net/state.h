/* The structs that the files of net/ share.
 *
 * A connection passes through the phases that it needs, in the order below. Its bytes pass through
 * buffers that all connections share, so an idle one holds none, and an open plain one is nothing
 * but its struct bk_conn.
 *
 * Each file uses only those below it:
 *
 *   net.c, conn.c        the public calls
 *   listener.c           accepting
 *   threads.c            the routing thread's side of the I/O threads
 *   io_thread.c          their own side; each has a struct bk_net too
 *   loop.c               passes socket events and timeouts down
 *   dial.c               connecting
 *   input.c, handshake.c from the socket to the handler; these two call each other
 *   batch.c              what happens before and after each callback from libuv
 *   phase.c              a connection's phases and lifetime
 *   output.c             from the writer to the socket
 *   wait.c               which events and deadlines a connection waits for */
#pragma once

#include "brokerd/net/handler.h"
#include "brokerd/net/system/poller.h"
#include "brokerd/net/system/socket.h"
#include "brokerd/net/wire/tls.h"
#include "brokerd/net/wire/websocket.h"
#include "common/base/buf.h"
#include "common/base/mem.h"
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

/* The progress of an outgoing connection. */
struct bk_dial {
    uv_getaddrinfo_t lookup;
    struct bk_conn *conn;
    char *host;
    SSL_CTX *tls;
    struct addrinfo *addresses;
    const struct addrinfo *next; /* the first that has not been tried */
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
    struct list_node in_arriving; /* of net->arriving, or net->leaving */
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
    uint8_t phase : 3; /* enum bk_phase */
    bool paused : 1;
    bool writable_pending : 1;
    bool heard : 1;        /* something has arrived */
    bool peer_done : 1;    /* nothing more will */
    bool broken : 1;       /* nothing can be sent */
    bool handed_over : 1;  /* by adminsrv */
    bool on_worker : 1;    /* it is neither read nor freed meanwhile */
    bool leaving : 1;      /* for an I/O thread, as this turn ends */
    bool ended : 1;        /* on an I/O thread: it has failed, and waits to be closed */
    bool skips_writes : 1; /* see struct bk_io_request */
    uint8_t transport;     /* enum bk_transport */

    /* The rest is the routing thread's, wherever the socket is. */
    struct {
        bool moved : 1;  /* net is an I/O thread's */
        bool let_go : 1; /* by its user, who hears no more of it */
        bool full : 1;   /* a loan was not all sent, and the socket has had no room since */
        bool owed_writable : 1;
        bool retry : 1; /* the next loan is the first after writable */
    } remote;
    uint32_t lent_bytes;
};

struct bk_net {
    uv_loop_t *loop;
    const struct config *config; /* NULL on an I/O thread */
    const struct bk_net_handler *handler;
    void *context;
    /* Only on an I/O thread: takes each connection that would otherwise be freed. */
    void (*hand_back)(struct bk_conn *conn);
    struct bk_threads *threads; /* NULL without any, and on one */
    struct bk_poller *poller;
    struct tls_server *tls; /* NULL without a TLS listener */
    struct selfsigned_review review;
    struct list listeners;
    struct list arriving; /* of struct bk_layers: clients before their CONNECT, oldest first */
    struct list leaving;  /* the same: those after it, on their way to an I/O thread */
    int64_t connect_timeout_ms;
    uint64_t conn_bytes; /* an estimate, for all connections */
    uint64_t max_conn_bytes;

    struct heap deadlines; /* of struct bk_layers */
    uv_timer_t timer;
    uv_timer_cb on_timer;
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
    uint8_t *received; /* BK_READ_SIZE; on an I/O thread, a place in its ring */
    struct buf decrypted;
    struct buf gathered;
    struct buf wire;
};

static inline struct bk_layers *bk_conn_ensure_layers(struct bk_conn *conn)
{
    if (!conn->layers) {
        conn->layers = mem_zalloc(sizeof *conn->layers);
        conn->layers->conn = conn;
    }
    return conn->layers;
}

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

static inline const struct bk_conn_handler *bk_conn_handler(const struct bk_conn *conn)
{
    return conn->layers && conn->layers->handler ? conn->layers->handler
                                                 : &conn->net->handler->conn;
}

/* The first argument for that handler. */
static inline void *bk_conn_user(struct bk_conn *conn)
{
    return conn->net->hand_back ? conn : conn->user;
}
