#include "brokerd/net/phase.h"

#include <stdio.h>
#include <stdlib.h>

#include "brokerd/net/output.h"
#include "brokerd/net/wait.h"
#include "common/tls/tls.h"

enum {
    LINGER_MS = 5000,
    CROWDED_TIMEOUT_MS = 10000, /* a client's time to connect while descriptors are short */
};

/* About what an idle one takes. adminsrv does the TLS of those that it hands over. */
static uint64_t memory_of(const struct bk_conn *conn)
{
    bool tls = conn->transport == BK_TRANSPORT_TLS || conn->transport == BK_TRANSPORT_WSS;
    return tls && !conn->handed_over ? 24 << 10 : 512;
}

struct bk_conn *bk_conn_new(struct bk_net *net, uv_os_sock_t socket, enum bk_transport transport,
                            enum bk_phase phase)
{
    struct bk_conn *conn = slab_take(&net->conns, sizeof *conn);
    *conn = (struct bk_conn){
        .net = net, .watch.socket = socket, .phase = (uint8_t)phase, .transport = (uint8_t)transport
    };
    bk_conn_ensure_layers(conn);
    net->conn_count++;
    net->conn_bytes += memory_of(conn);
    return conn;
}

static void free_dial(struct bk_dial *dial)
{
    if (!dial)
        return;
    uv_freeaddrinfo(dial->addresses);
    SSL_CTX_free(dial->tls);
    free(dial->host);
    free(dial);
}

static void free_layers(struct bk_conn *conn)
{
    struct bk_layers *layers = conn->layers;
    if (!layers)
        return;
    free_dial(layers->dial);
    bk_tls_free(layers->tls);
    bk_ws_deinit(&layers->ws);
    buf_deinit(&layers->head);
    buf_deinit(&layers->backlog);
    free(layers);
    conn->layers = NULL;
}

void bk_conn_free(struct bk_conn *conn)
{
    conn->net->conn_count--;
    conn->net->conn_bytes -= memory_of(conn);
    free_layers(conn);
    slab_give(&conn->net->conns, conn, sizeof *conn);
}

static void stop_arriving(struct bk_conn *conn)
{
    if (conn->layers && list_linked(&conn->layers->in_arriving))
        list_remove(conn->leaving ? &conn->net->leaving : &conn->net->arriving,
                    &conn->layers->in_arriving);
}

static void free_unneeded_layers(struct bk_conn *conn)
{
    if (conn->transport == BK_TRANSPORT_TCP && conn->layers && !conn->layers->deadline.place &&
        !list_linked(&conn->layers->in_arriving) && !conn->layers->handler)
        free_layers(conn);
}

void bk_conn_end_arrival(struct bk_conn *conn)
{
    stop_arriving(conn);
    free_unneeded_layers(conn);
}

void bk_conn_prepare_to_leave(struct bk_conn *conn)
{
    stop_arriving(conn);
    conn->leaving = true;
    list_append(&conn->net->leaving, &conn->layers->in_arriving);
}

void bk_net_report(struct bk_net *net, enum event_type type, enum reason why,
                   const struct address *peer, const char *detail)
{
    if (!net->closing)
        net->handler->report(net->context, type, why, peer, detail);
}

static const struct bk_dial_handler *dialler_of(const struct bk_conn *conn)
{
    return conn->layers ? conn->layers->dialler : NULL;
}

static void announce(struct bk_conn *conn)
{
    const struct bk_dial_handler *dialler = dialler_of(conn);
    bk_conn_clear_deadline(conn);
    conn->layers->dialler = NULL;
    void *user = dialler ? dialler->connected(conn->user, conn)
                         : conn->net->handler->accepted(conn->net->context, conn);
    if (conn->phase != BK_PHASE_OPEN) /* the handler has closed it */
        return;
    conn->user = user;
    free_unneeded_layers(conn);
}

static bool is_revoked(const struct bk_conn *conn)
{
    return conn->net->tls && bk_conn_has_tls(conn) &&
           tls_server_revoked(conn->net->tls, bk_tls_peer_id(conn->layers->tls));
}

void bk_conn_advance(struct bk_conn *conn, enum bk_phase phase)
{
    bool secure = conn->transport == BK_TRANSPORT_TLS || conn->transport == BK_TRANSPORT_WSS;
    if (phase == BK_PHASE_TLS && !secure)
        phase = BK_PHASE_UPGRADE;
    if (phase == BK_PHASE_UPGRADE && !bk_conn_is_websocket(conn))
        phase = BK_PHASE_OPEN;
    /* The revocation lists may have changed since its handshake began. */
    if (phase == BK_PHASE_OPEN && is_revoked(conn)) {
        bk_conn_fail(conn, (struct bk_ending){ .why = REASON_CLIENT_CERTIFICATE_REVOKED });
        return;
    }
    conn->phase = (uint8_t)phase;

    if (phase == BK_PHASE_OPEN)
        announce(conn);
    else if (!conn->layers->deadline.place) /* the first handshake sets the time for them all */
        bk_conn_set_deadline(conn, conn->net->connect_timeout_ms);
}

void bk_conn_arrive(struct bk_conn *conn, enum bk_phase phase)
{
    conn->layers->accepted_ms = (int64_t)uv_now(conn->net->loop);
    list_append(&conn->net->arriving, &conn->layers->in_arriving);
    bk_conn_advance(conn, phase);
}

static enum reason shortage(const struct bk_net *net, uv_os_sock_t socket)
{
    if (bk_socket_is_surplus(socket))
        return REASON_OUT_OF_DESCRIPTORS;
    return net->max_conn_bytes && net->conn_bytes >= net->max_conn_bytes ? REASON_MEMORY_FULL
                                                                         : REASON_NONE;
}

/* A time-out long enough for slow modems must not let silent connections hold the last descriptors
 * as long. */
enum reason bk_conn_find_room(struct bk_net *net, uv_os_sock_t *socket)
{
    enum reason lack = shortage(net, *socket);
    if (lack == REASON_NONE || !net->arriving.first)
        return lack;
    const struct bk_layers *oldest =
        CONTAINER_OF(net->arriving.first, struct bk_layers, in_arriving);
    if ((int64_t)uv_now(net->loop) - oldest->accepted_ms < CROWDED_TIMEOUT_MS)
        return lack;
    struct bk_conn *conn = oldest->conn;
    enum reason why =
        conn->phase == BK_PHASE_OPEN ? REASON_CONNECT_TIMEOUT : REASON_HANDSHAKE_TIMEOUT;
    bk_conn_fail(conn,
                 (struct bk_ending){ .why = why, .detail = "a new client needed its descriptor" });
    if (conn->phase != BK_PHASE_DEAD)
        bk_conn_destroy(conn);
    bk_socket_renumber(socket);
    return bk_socket_is_surplus(*socket) ? REASON_OUT_OF_DESCRIPTORS : REASON_NONE;
}

/* The running batch may still hold an event for it, so it is freed when that ends. */
static void free_later(struct bk_conn *conn)
{
    conn->next_dead = conn->net->dead;
    conn->net->dead = conn;
}

void bk_conn_destroy(struct bk_conn *conn)
{
    bk_conn_drop_socket(conn);
    bk_conn_clear_deadline(conn);
    stop_arriving(conn);
    conn->phase = BK_PHASE_DEAD;
    if (!conn->on_worker)
        free_later(conn);
}

bool bk_conn_worker_done(struct bk_conn *conn)
{
    conn->on_worker = false;
    if (conn->phase == BK_PHASE_DEAD)
        free_later(conn);
    return conn->phase != BK_PHASE_DEAD;
}

/* Closing a socket with unread input resets it, and the peer may then lose the last bytes that we
 * sent. So we stop sending, and discard input until the peer has closed too. */
void bk_conn_continue_closing(struct bk_conn *conn)
{
    if (bk_conn_backlog(conn))
        return;
    if (conn->peer_done || conn->broken)
        bk_conn_destroy(conn);
    else
        bk_socket_stop_sending(conn->watch.socket);
}

void bk_conn_begin_closing(struct bk_conn *conn)
{
    if (conn->on_worker || conn->phase == BK_PHASE_DIAL ||
        (conn->peer_done && !bk_conn_backlog(conn))) {
        bk_conn_destroy(conn);
        return;
    }
    bk_net_output_close_notice(conn);
    stop_arriving(conn);
    conn->phase = BK_PHASE_CLOSING;
    conn->paused = false;
    conn->ended = false;
    conn->writable_pending = false;
    bk_conn_set_deadline(conn, LINGER_MS);
    bk_conn_continue_closing(conn);
    bk_conn_watch(conn);
}

/* The routing thread has yet to answer what came before, so it is the one to close. */
static void end_on_thread(struct bk_conn *conn, enum reason why, const char *detail)
{
    if (conn->ended)
        return;
    conn->ended = true;
    conn->net->handler->conn.closed(conn, why, detail);
}

void bk_conn_fail(struct bk_conn *conn, struct bk_ending ending)
{
    char joined[256];
    const char *detail = ending.detail ? ending.detail : ending.cause;
    if (ending.detail && ending.cause) {
        (void)snprintf(joined, sizeof joined, "%s: %s", ending.detail, ending.cause);
        detail = joined;
    }
    if (conn->net->hand_back) {
        end_on_thread(conn, ending.why, detail);
        return;
    }
    bool was_open = conn->phase == BK_PHASE_OPEN;
    void *user = conn->user;
    const struct bk_conn_handler *handler = bk_conn_handler(conn);
    bk_conn_begin_closing(conn);
    if (was_open)
        handler->closed(user, ending.why, detail);
    else if (dialler_of(conn))
        dialler_of(conn)->failed(user, detail ? detail : reason_meaning(ending.why));
    else if (conn->heard || ending.why == REASON_HANDSHAKE_TIMEOUT) /* not a mere health check */
        bk_net_report(conn->net, EVENT_REFUSED, ending.why, &conn->layers->peer, detail);
}
