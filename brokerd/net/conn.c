#include "brokerd/net/conn.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/config/config.h"

enum {
    LINGER_MS = 5000,
    CROWDED_TIMEOUT_MS = 10000, /* a client's time to connect while descriptors are short */
};

static struct bk_layers *ensure_layers(struct bk_conn *conn)
{
    if (!conn->layers) {
        conn->layers = mem_zalloc(sizeof *conn->layers);
        conn->layers->conn = conn;
    }
    return conn->layers;
}

struct bk_conn *bk_conn_new(struct bk_net *net, uv_os_sock_t socket, enum bk_transport transport,
                            enum bk_phase phase)
{
    struct bk_conn *conn = slab_take(&net->conns, sizeof *conn);
    *conn = (struct bk_conn){
        .net = net, .watch.socket = socket, .phase = (uint8_t)phase, .transport = (uint8_t)transport
    };
    ensure_layers(conn);
    net->conn_count++;
    return conn;
}

static void free_layers(struct bk_conn *conn)
{
    struct bk_layers *layers = conn->layers;
    if (!layers)
        return;
    bk_dial_free(layers->dial);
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
    free_layers(conn);
    slab_give(&conn->net->conns, conn, sizeof *conn);
}

void bk_conn_set_deadline(struct bk_conn *conn, int64_t delay_ms)
{
    int64_t due_ms = (int64_t)uv_now(conn->net->loop) + delay_ms;
    heap_set(&conn->net->deadlines, &ensure_layers(conn)->deadline, due_ms);
    bk_net_wake_by(conn->net, due_ms);
}

static void clear_deadline(struct bk_conn *conn)
{
    if (!conn->layers)
        return;
    heap_remove(&conn->net->deadlines, &conn->layers->deadline);
    heap_remove(&conn->net->stuck_handshakes, &conn->layers->in_stuck);
}

static void stop_arriving(struct bk_conn *conn)
{
    if (conn->layers && list_linked(&conn->layers->in_arriving))
        list_remove(&conn->net->arriving, &conn->layers->in_arriving);
}

static void free_unneeded_layers(struct bk_conn *conn)
{
    if (conn->transport == BK_TRANSPORT_TCP && conn->layers && !conn->layers->deadline.place &&
        !list_linked(&conn->layers->in_arriving) && !conn->layers->handler)
        free_layers(conn);
}

void bk_conn_got_connect(struct bk_conn *conn)
{
    stop_arriving(conn);
    free_unneeded_layers(conn);
}

static const struct bk_dial_handler *dialler_of(const struct bk_conn *conn)
{
    return conn->layers ? conn->layers->dialler : NULL;
}

static void announce(struct bk_conn *conn)
{
    const struct bk_dial_handler *dialler = dialler_of(conn);
    clear_deadline(conn);
    conn->layers->dialler = NULL;
    void *user = dialler ? dialler->connected(conn->user, conn)
                         : conn->net->handler->accepted(conn->net->context, conn);
    if (conn->phase != BK_PHASE_OPEN) /* the handler has closed it */
        return;
    conn->user = user;
    free_unneeded_layers(conn);
}

void bk_conn_advance(struct bk_conn *conn, enum bk_phase phase)
{
    bool secure = conn->transport == BK_TRANSPORT_TLS || conn->transport == BK_TRANSPORT_WSS;
    if (phase == BK_PHASE_TLS && !secure)
        phase = BK_PHASE_UPGRADE;
    if (phase == BK_PHASE_UPGRADE && !bk_conn_is_websocket(conn))
        phase = BK_PHASE_OPEN;
    /* Its handshake may have begun under older lists. */
    if (phase == BK_PHASE_OPEN &&
        bk_net_certificate_revoked(conn->net, bk_conn_certificate_id(conn))) {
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

/* A time-out long enough for slow modems must not let silent connections hold the last descriptors
 * as long. */
bool bk_conn_find_room(struct bk_net *net, uv_os_sock_t *socket)
{
    if (!bk_socket_is_surplus(*socket))
        return true;
    if (!net->arriving.first)
        return false;
    const struct bk_layers *oldest =
        CONTAINER_OF(net->arriving.first, struct bk_layers, in_arriving);
    if ((int64_t)uv_now(net->loop) - oldest->accepted_ms < CROWDED_TIMEOUT_MS)
        return false;
    struct bk_conn *conn = oldest->conn;
    enum reason why =
        conn->phase == BK_PHASE_OPEN ? REASON_CONNECT_TIMEOUT : REASON_HANDSHAKE_TIMEOUT;
    bk_conn_fail(conn,
                 (struct bk_ending){ .why = why, .detail = "a new client needed its descriptor" });
    if (conn->phase != BK_PHASE_DEAD)
        bk_conn_destroy(conn);
    bk_socket_renumber(socket);
    return !bk_socket_is_surplus(*socket);
}

static bool wants_input(const struct bk_conn *conn)
{
    return !conn->paused && !conn->lent && !conn->peer_done && conn->phase != BK_PHASE_DIAL &&
           conn->phase != BK_PHASE_DEAD;
}

void bk_conn_watch(struct bk_conn *conn)
{
    bool wants_output =
        conn->owes_writable || conn->phase == BK_PHASE_DIAL || bk_conn_backlog(conn);
    unsigned interest = (wants_input(conn) ? BK_READABLE : 0) | (wants_output ? BK_WRITABLE : 0);
    if (interest == conn->watch.interest || conn->watch.socket == BK_NO_SOCKET)
        return;
    if (!bk_poller_watch(conn->net->poller, &conn->watch, interest))
        bk_conn_set_deadline(conn, 0);
}

void bk_conn_drop_socket(struct bk_conn *conn)
{
    if (conn->watch.socket == BK_NO_SOCKET)
        return;
    bk_poller_watch(conn->net->poller, &conn->watch, 0);
    bk_socket_close(conn->watch.socket);
    conn->watch.socket = BK_NO_SOCKET;
}

/* The running batch may still hold an event for it, so it is freed when that ends. */
static void bury(struct bk_conn *conn)
{
    conn->next_dead = conn->net->dead;
    conn->net->dead = conn;
}

void bk_conn_destroy(struct bk_conn *conn)
{
    bk_conn_drop_socket(conn);
    clear_deadline(conn);
    stop_arriving(conn);
    conn->phase = BK_PHASE_DEAD;
    if (!conn->lent)
        bury(conn);
}

bool bk_conn_take_back(struct bk_conn *conn)
{
    conn->lent = false;
    if (conn->phase == BK_PHASE_DEAD)
        bury(conn);
    return conn->phase != BK_PHASE_DEAD;
}

/* Closing a socket with unread input resets it, and the peer may then lose our last words. So we
 * stop sending, and discard input until the peer has closed too. */
static void continue_closing(struct bk_conn *conn)
{
    if (bk_conn_backlog(conn))
        return;
    if (conn->peer_done || conn->broken)
        bk_conn_destroy(conn);
    else
        bk_socket_stop_sending(conn->watch.socket);
}

static void begin_closing(struct bk_conn *conn)
{
    if (conn->lent || conn->phase == BK_PHASE_DIAL || (conn->peer_done && !bk_conn_backlog(conn))) {
        bk_conn_destroy(conn);
        return;
    }
    bk_net_output_close_notice(conn);
    stop_arriving(conn);
    conn->phase = BK_PHASE_CLOSING;
    conn->paused = false;
    conn->owes_writable = false;
    bk_conn_set_deadline(conn, LINGER_MS);
    continue_closing(conn);
    bk_conn_watch(conn);
}

void bk_conn_close(struct bk_conn *conn)
{
    begin_closing(conn);
    if (conn->phase == BK_PHASE_DEAD)
        bk_net_wake_by(conn->net, 0); /* to free it, if this is not within a batch */
}

void bk_conn_fail(struct bk_conn *conn, struct bk_ending ending)
{
    char joined[256];
    const char *detail = ending.detail ? ending.detail : ending.cause;
    if (ending.detail && ending.cause) {
        (void)snprintf(joined, sizeof joined, "%s: %s", ending.detail, ending.cause);
        detail = joined;
    }
    bool was_open = conn->phase == BK_PHASE_OPEN;
    void *user = conn->user;
    const struct bk_conn_handler *handler = bk_conn_handler(conn);
    begin_closing(conn);
    if (was_open)
        handler->closed(user, ending.why, detail);
    else if (dialler_of(conn))
        dialler_of(conn)->failed(user, detail ? detail : reason_meaning(ending.why));
    else if (conn->heard || ending.why == REASON_HANDSHAKE_TIMEOUT) /* not a mere health check */
        bk_net_report(conn->net, EVENT_REFUSED, ending.why, &conn->layers->peer, detail);
}

void bk_conn_expire(struct bk_conn *conn)
{
    static const char *const overdue[] = {
        [BK_PHASE_PROXY] = "the PROXY header did not arrive in time",
        [BK_PHASE_TLS] = "the TLS handshake timed out",
        [BK_PHASE_UPGRADE] = "the WebSocket upgrade request did not arrive in time",
    };
    switch (conn->phase) {
    case BK_PHASE_DIAL:
        bk_dial_expire(conn);
        break;
    case BK_PHASE_PROXY:
    case BK_PHASE_TLS:
    case BK_PHASE_UPGRADE:
        bk_conn_fail(conn, (struct bk_ending){ .why = REASON_HANDSHAKE_TIMEOUT,
                                               .detail = overdue[conn->phase] });
        break;
    case BK_PHASE_OPEN: /* it has a deadline only if bk_conn_watch() failed */
        bk_conn_fail(conn, (struct bk_ending){ .why = REASON_CONNECTION_ERROR,
                                               .detail = "the socket cannot be watched" });
        break;
    default:
        bk_conn_destroy(conn);
    }
}

static void on_writable(struct bk_conn *conn)
{
    bk_net_output_flush(conn);
    if (conn->phase == BK_PHASE_CLOSING) {
        continue_closing(conn);
    } else if (conn->owes_writable && !bk_conn_backlog(conn)) {
        conn->owes_writable = false;
        bk_conn_handler(conn)->writable(conn->user);
    }
}

void bk_conn_ready(struct bk_conn *conn, unsigned events)
{
    if (conn->phase == BK_PHASE_DIAL) {
        bk_dial_ready(conn);
    } else {
        if (events & BK_READABLE && wants_input(conn))
            bk_net_input_read(conn);
        if (events & BK_WRITABLE && conn->phase != BK_PHASE_DEAD)
            on_writable(conn);
    }
    bk_conn_watch(conn);
}

void bk_conn_pause(struct bk_conn *conn, bool paused)
{
    conn->paused = paused;
    /* Most pauses end before anything arrives, so the poller is told only when something does. */
    if (!paused)
        bk_conn_watch(conn);
}

const struct address *bk_conn_peer(const struct bk_conn *conn)
{
    return &conn->layers->peer;
}

enum bk_transport bk_conn_transport(const struct bk_conn *conn)
{
    return conn->transport;
}

struct bytes bk_conn_certificate_id(const struct bk_conn *conn)
{
    return bk_conn_has_tls(conn) ? bk_tls_peer_id(conn->layers->tls) : bytes_of(NULL, 0);
}

struct bytes bk_conn_certificate_name(const struct bk_conn *conn)
{
    if (!conn->net->config->tls.username_from_cn || !bk_conn_has_tls(conn))
        return bytes_of(NULL, 0);
    return bk_tls_peer_name(conn->layers->tls);
}
