#include "brokerd/net/dial.h"

#include <stdio.h>
#include <stdlib.h>

#include "brokerd/net/batch.h"
#include "brokerd/net/handshake.h"
#include "brokerd/net/phase.h"
#include "brokerd/net/state.h"
#include "brokerd/net/wait.h"

enum { RESOLVE_TIMEOUT_MS = 30000, CONNECT_TIMEOUT_MS = 5000 };

static void give_up(struct bk_conn *conn, const char *what, int error)
{
    bk_conn_fail(conn, (struct bk_ending){ REASON_CONNECTION_ERROR, what, uv_strerror(error) });
}

/* error is why the previous address failed. */
static void try_next_address(struct bk_conn *conn, int error)
{
    struct bk_dial *dial = conn->layers->dial;
    bk_conn_drop_socket(conn);
    while (dial->next) {
        const struct addrinfo *to = dial->next;
        dial->next = to->ai_next;
        error = bk_socket_connect(to, &conn->watch.socket);
        if (!error) {
            address_from_sockaddr(&conn->layers->peer, to->ai_addr);
            bk_conn_set_deadline(conn, CONNECT_TIMEOUT_MS);
            bk_conn_watch(conn);
            return;
        }
    }
    give_up(conn, "cannot connect", error);
}

void bk_dial_expire(struct bk_conn *conn)
{
    if (conn->layers->dial->addresses)
        try_next_address(conn, UV_ETIMEDOUT);
    else
        give_up(conn, "cannot resolve the host name", conn->on_worker ? UV_ETIMEDOUT : UV_EINVAL);
}

static void start_tls(struct bk_conn *conn, const struct bk_dial *dial)
{
    conn->layers->tls = bk_tls_connect(dial->tls, dial->host);
    if (!conn->layers->tls) {
        give_up(conn, "cannot start TLS", UV_EINVAL);
        return;
    }
    bk_conn_advance(conn, BK_PHASE_TLS);
    bk_conn_set_deadline(conn, BK_HANDSHAKE_TIMEOUT_MS);
    bk_handshake_step(conn, bytes_of(NULL, 0));
}

void bk_dial_ready(struct bk_conn *conn)
{
    int error = bk_socket_error(conn->watch.socket);
    if (error) {
        try_next_address(conn, error);
        return;
    }
    bk_socket_no_delay(conn->watch.socket);
    if (conn->layers->dial->tls)
        start_tls(conn, conn->layers->dial);
    else
        bk_conn_advance(conn, BK_PHASE_OPEN);
}

static void on_resolved(uv_getaddrinfo_t *lookup, int status, struct addrinfo *addresses)
{
    struct bk_dial *dial = CONTAINER_OF(lookup, struct bk_dial, lookup);
    struct bk_conn *conn = dial->conn;
    struct bk_net *net = conn->net;
    dial->addresses = addresses;
    dial->next = addresses;

    bk_net_begin(net);
    bool wanted = bk_conn_worker_done(conn);
    if (wanted && status < 0)
        give_up(conn, "cannot resolve the host name", status);
    else if (wanted)
        try_next_address(conn, UV_EAI_NODATA);
    bk_net_end(net);
}

struct bk_conn *bk_net_dial(struct bk_net *net, const struct bk_dial_target *target,
                            const struct bk_dial_handler *handler, void *context)
{
    struct bk_conn *conn = bk_conn_new(
        net, BK_NO_SOCKET, target->tls ? BK_TRANSPORT_TLS : BK_TRANSPORT_TCP, BK_PHASE_DIAL);
    struct bk_dial *dial = mem_alloc(sizeof *dial);
    *dial = (struct bk_dial){ .conn = conn, .host = mem_strdup(target->host), .tls = target->tls };
    if (dial->tls)
        SSL_CTX_up_ref(dial->tls);
    conn->user = context;
    conn->heard = true; /* a PROXY header is not looked for */
    conn->layers->dialler = handler;
    conn->layers->handler = handler->conn;
    conn->layers->dial = dial;

    char port[8];
    (void)snprintf(port, sizeof port, "%u", target->port);
    struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
    conn->on_worker =
        uv_getaddrinfo(net->loop, &dial->lookup, on_resolved, dial->host, port, &hints) == 0;
    /* A name that libuv refuses outright is reported from the timer, not from within this call. */
    bk_conn_set_deadline(conn, conn->on_worker ? RESOLVE_TIMEOUT_MS : 0);
    return conn;
}
