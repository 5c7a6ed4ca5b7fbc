#include "brokerd/net/loop.h"

#include "brokerd/net/batch.h"
#include "brokerd/net/dial.h"
#include "brokerd/net/input.h"
#include "brokerd/net/output.h"
#include "brokerd/net/phase.h"
#include "brokerd/net/wait.h"
#include "common/tls/tls.h"

enum { CLOSING_GRACE_MS = 500 };

static void refresh_certificate(struct bk_net *net)
{
    struct fault fault;
    selfsigned_review(&net->review, net->config, net->tls);
    enum tls_refresh result = tls_server_refresh(net->tls, &fault);
    if (result == TLS_KEPT_OLD)
        bk_net_report(net, EVENT_SYSTEM, REASON_CERTIFICATE_UNUSABLE, NULL, fault.message);
    if (result != TLS_RELOADED)
        return;
    bk_net_report(net, EVENT_SYSTEM, REASON_CERTIFICATE_RELOADED, NULL, net->config->tls.cert);
    if (net->config->tls.client_crl[0] && net->handler->revocations_changed)
        net->handler->revocations_changed(net->context);
}

static void expire(struct bk_conn *conn)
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
        bk_conn_continue_closing(conn);
    } else if (conn->writable_pending && !bk_conn_backlog(conn)) {
        conn->writable_pending = false;
        bk_conn_handler(conn)->writable(bk_conn_user(conn));
    }
}

static void dispatch(struct bk_conn *conn, unsigned events)
{
    if (conn->phase == BK_PHASE_DIAL) {
        bk_dial_ready(conn);
    } else {
        if (events & BK_READABLE && bk_conn_wants_input(conn))
            bk_net_input_read(conn);
        if (events & BK_WRITABLE && conn->phase != BK_PHASE_DEAD)
            on_writable(conn);
    }
    bk_conn_watch(conn);
}

static struct bk_conn *conn_of_deadline(struct heap_node *node)
{
    return CONTAINER_OF(node, struct bk_layers, deadline)->conn;
}

static void on_timer(uv_timer_t *timer)
{
    struct bk_net *net = CONTAINER_OF(timer, struct bk_net, timer);
    int64_t now_ms = (int64_t)uv_now(net->loop);
    bk_net_begin(net);
    for (struct heap_node *node; (node = heap_take(&net->deadlines, now_ms));)
        expire(conn_of_deadline(node));
    if (net->tls && now_ms >= net->refresh_due_ms) {
        refresh_certificate(net);
        net->refresh_due_ms = now_ms + TLS_REFRESH_INTERVAL_MS;
    }

    net->timer_due_ms = INT64_MAX;
    bk_net_wake_by(net, heap_first_key(&net->deadlines));
    if (net->tls)
        bk_net_wake_by(net, net->refresh_due_ms);
    bk_net_end(net);
}

static void on_begin(void *context)
{
    bk_net_begin(context);
}

static void on_ready(void *context, struct bk_watch *watch, unsigned events)
{
    (void)context;
    dispatch(CONTAINER_OF(watch, struct bk_conn, watch), events);
}

static void on_end(void *context)
{
    bk_net_end(context);
}

static const struct bk_poller_handler poller_handler = { on_begin, on_ready, on_end };

struct bk_net *bk_net_new(uv_loop_t *loop, const struct bk_net_handler *handler, void *context,
                          struct fault *fault)
{
    struct bk_net *net = mem_alloc(sizeof *net);
    *net = (struct bk_net){
        .loop = loop,
        .handler = handler,
        .context = context,
        .on_timer = on_timer,
        .timer_due_ms = INT64_MAX,
    };
    uv_timer_init(loop, &net->timer);
    net->poller = bk_poller_open(loop, &poller_handler, net, fault);
    if (net->poller)
        return net;
    bk_net_wind_down(net);
    return NULL;
}

/* All that remain have a deadline: they are in a handshake, or closing. */
static void drop_handshakes(struct bk_net *net)
{
    struct heap remaining = net->deadlines;
    net->deadlines = (struct heap){ 0 };
    for (struct heap_node *node; (node = heap_take(&remaining, INT64_MAX));) {
        struct bk_conn *conn = conn_of_deadline(node);
        if (conn->phase == BK_PHASE_CLOSING)
            bk_conn_set_deadline(conn, CLOSING_GRACE_MS);
        else
            bk_conn_destroy(conn);
    }
    heap_deinit(&remaining);
}

void bk_net_wind_down(struct bk_net *net)
{
    net->closing = true;
    drop_handshakes(net);
    bk_net_wake_by(net, 0);
}
