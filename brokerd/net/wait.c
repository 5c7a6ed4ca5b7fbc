#include "brokerd/net/wait.h"

void bk_net_wake_by(struct bk_net *net, int64_t due_ms)
{
    if (due_ms >= net->timer_due_ms)
        return;
    int64_t now_ms = (int64_t)uv_now(net->loop);
    net->timer_due_ms = due_ms;
    uv_timer_start(&net->timer, net->on_timer, due_ms > now_ms ? (uint64_t)(due_ms - now_ms) : 0,
                   0);
}

void bk_conn_set_deadline(struct bk_conn *conn, int64_t delay_ms)
{
    int64_t due_ms = (int64_t)uv_now(conn->net->loop) + delay_ms;
    heap_set(&conn->net->deadlines, &bk_conn_ensure_layers(conn)->deadline, due_ms);
    bk_net_wake_by(conn->net, due_ms);
}

void bk_conn_clear_deadline(struct bk_conn *conn)
{
    if (!conn->layers)
        return;
    heap_remove(&conn->net->deadlines, &conn->layers->deadline);
    heap_remove(&conn->net->stuck_handshakes, &conn->layers->in_stuck);
}

void bk_conn_set_paused(struct bk_conn *conn, bool paused)
{
    conn->paused = paused;
    /* Most pauses end before anything arrives, so the poller is told only when something does. */
    if (!paused)
        bk_conn_watch(conn);
}

bool bk_conn_wants_input(const struct bk_conn *conn)
{
    return !conn->paused && !conn->on_worker && !conn->peer_done && !conn->ended &&
           conn->phase != BK_PHASE_DIAL && conn->phase != BK_PHASE_DEAD;
}

void bk_conn_watch(struct bk_conn *conn)
{
    bool wants_output =
        conn->writable_pending || conn->phase == BK_PHASE_DIAL || bk_conn_backlog(conn);
    unsigned interest =
        (bk_conn_wants_input(conn) ? BK_READABLE : 0) | (wants_output ? BK_WRITABLE : 0);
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
