/* TLS handshakes sign and verify, a millisecond at a time, so each step runs on a worker. Only a
 * few run at once; the rest wait, one for each connection at most, until their deadline.
 *
 * The handshake that began first goes first, and gets back the time that it waited. Otherwise,
 * under overload, every handshake would begin and none would finish in time. */
#include "brokerd/net/handshake.h"

#include <stdlib.h>

#include "brokerd/net/batch.h"
#include "brokerd/net/input.h"
#include "brokerd/net/output.h"
#include "brokerd/net/phase.h"
#include "brokerd/net/wait.h"
#include "common/tls/tls.h"

enum { MAX_STUCK = 1024 };

struct step {
    uv_work_t work;
    struct heap_node node;
    uint64_t queued_ms;
    struct bk_conn *conn;
    struct bk_tls *tls;
    struct buf wire;
    enum bk_parse result;
    struct bk_ending ending;
    struct bytes unread; /* of input */
    uint8_t input[];
};

static void run_step(uv_work_t *work)
{
    struct step *step = CONTAINER_OF(work, struct step, work);
    step->result = bk_tls_handshake(step->tls, &step->unread, &step->wire, &step->ending);
}

/* OpenSSL sets aside what a ClientHello declares, up to 128 KiB, on seeing its first nine bytes.
 * So only a few may be unfinished, or linger after failing; the oldest goes. */
static void note_stuck(struct bk_conn *conn)
{
    struct bk_net *net = conn->net;
    if (net->stuck_handshakes.count >= MAX_STUCK) {
        struct bk_conn *oldest =
            CONTAINER_OF(heap_first(&net->stuck_handshakes), struct bk_layers, in_stuck)->conn;
        if (oldest->phase == BK_PHASE_TLS)
            bk_conn_fail(oldest, (struct bk_ending){ .why = REASON_HANDSHAKE_TIMEOUT,
                                                     .detail = "too many are unfinished" });
        if (oldest->phase != BK_PHASE_DEAD)
            bk_conn_destroy(oldest);
    }
    heap_set(&net->stuck_handshakes, &conn->layers->in_stuck, conn->layers->handshake_serial);
}

static void apply_step(struct step *step)
{
    struct bk_conn *conn = step->conn;
    bk_net_output_raw(conn, buf_bytes(&step->wire));
    if (step->result == BK_PARSE_BAD || bk_tls_awaits_hello(step->tls))
        note_stuck(conn);
    if (step->result == BK_PARSE_BAD) {
        bk_conn_fail(conn, step->ending);
    } else if (step->result == BK_PARSE_DONE) {
        bk_conn_advance(conn, BK_PHASE_UPGRADE);
        bk_net_input_feed(conn, step->input + (step->unread.ptr - step->input), step->unread.len);
    }
    bk_conn_watch(conn);
}

static void finish_step(struct step *step)
{
    if (bk_conn_worker_done(step->conn))
        apply_step(step);
    buf_deinit(&step->wire);
    free(step);
}

static void refund_wait(const struct step *step)
{
    struct bk_net *net = step->conn->net;
    struct heap_node *deadline = &step->conn->layers->deadline;
    int64_t waited_ms = (int64_t)(uv_now(net->loop) - step->queued_ms);
    heap_set(&net->deadlines, deadline, heap_key(&net->deadlines, deadline) + waited_ms);
}

static void on_step_done(uv_work_t *work, int status);

static void start_steps(struct bk_net *net)
{
    while (net->running_handshakes < net->max_running_handshakes && net->waiting_handshakes.count) {
        struct step *step =
            CONTAINER_OF(heap_take(&net->waiting_handshakes, INT64_MAX), struct step, node);
        if (step->conn->phase == BK_PHASE_DEAD) {
            finish_step(step);
            continue;
        }
        refund_wait(step);
        net->running_handshakes++;
        uv_queue_work(net->loop, &step->work, run_step, on_step_done);
    }
}

static void on_step_done(uv_work_t *work, int status)
{
    (void)status;
    struct step *step = CONTAINER_OF(work, struct step, work);
    struct bk_net *net = step->conn->net;
    bk_net_begin(net);
    net->running_handshakes--;
    start_steps(net);
    finish_step(step);
    bk_net_end(net);
}

/* A client gets a session, which costs tens of kilobytes, only once it has begun to speak TLS. */
static enum reason begin_session(struct bk_conn *conn, uint8_t first_byte)
{
    if (first_byte == BK_OPENS_MQTT)
        return REASON_PLAIN_ON_TLS_PORT;
    if (first_byte == BK_OPENS_HTTP_GET)
        return REASON_HTTP_ON_TLS_PORT;
    conn->layers->tls = bk_tls_accept(tls_server_context(conn->net->tls));
    return conn->layers->tls ? REASON_NONE : REASON_TLS_ERROR;
}

void bk_handshake_step(struct bk_conn *conn, struct bytes in)
{
    enum reason refusal = bk_conn_has_tls(conn) ? REASON_NONE : begin_session(conn, in.ptr[0]);
    if (refusal) {
        bk_conn_fail(conn, (struct bk_ending){ .why = refusal });
        return;
    }
    struct step *step = mem_zalloc(sizeof *step + in.len);
    step->queued_ms = uv_now(conn->net->loop);
    step->conn = conn;
    step->tls = conn->layers->tls;
    step->unread = bytes_of(step->input, in.len);
    bytes_put(step->input, in);

    conn->on_worker = true;
    heap_remove(&conn->net->stuck_handshakes, &conn->layers->in_stuck);
    if (!conn->layers->handshake_serial)
        conn->layers->handshake_serial = ++conn->net->last_handshake_serial;
    heap_set(&conn->net->waiting_handshakes, &step->node, conn->layers->handshake_serial);
    start_steps(conn->net);
}
