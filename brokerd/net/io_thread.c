#include "brokerd/net/io_thread.h"

#include <stdio.h>
#include <stdlib.h>

#include "brokerd/net/batch.h"
#include "brokerd/net/loop.h"
#include "brokerd/net/output.h"
#include "brokerd/net/phase.h"
#include "brokerd/net/wait.h"
#include "common/platform/os.h"

enum {
    REQUEST_RING_SIZE = 64 << 10,
    EVENT_RING_SIZE = 1 << 20,
    /* One read may complete a TLS record that began earlier. */
    LARGEST_EVENT = BK_READ_SIZE + 2 * SSL3_RT_MAX_PLAIN_LENGTH,
    /* With this much input the routing thread starts on it, before the turn here has ended. */
    PUBLISH_FROM = 128 << 10,
    /* One for a client's last packets, and one for the end of its stream. */
    POLLS_PER_SWEEP = 2,
};

static void write_parts(struct bk_io_request *request)
{
    struct bk_conn *conn = request->conn;
    if (conn->skips_writes && !request->retry) {
        request->skipped = true;
        request->unsent = request->len;
        return;
    }
    size_t taken = bk_net_output_write(conn, request->parts, request->count);
    bool fell_short = taken < request->len;
    /* The routing thread reads both cache lines, so they are written only on a change. */
    if (fell_short != conn->skips_writes)
        conn->skips_writes = fell_short;
    if (fell_short)
        request->unsent = request->len - (uint32_t)taken;
}

static void carry_out(struct bk_io_thread *thread, struct bk_io_request *request)
{
    switch (request->type) {
    case BK_IO_ADOPT:
        thread->net->conn_count++;
        bk_conn_watch(request->conn);
        break;
    case BK_IO_WRITE:
        write_parts(request);
        break;
    case BK_IO_PAUSE:
    case BK_IO_RESUME:
        bk_conn_set_paused(request->conn, request->type == BK_IO_PAUSE);
        break;
    case BK_IO_CLOSE:
        bk_conn_begin_closing(request->conn);
        break;
    case BK_IO_SWEEP:
        thread->polls_to_sweep = POLLS_PER_SWEEP;
        break;
    default:
        thread->stopping = true;
    }
}

static void run_requests(struct bk_io_thread *thread)
{
    struct bk_ring *ring = &thread->requests;
    size_t at = bk_ring_read_position(ring);
    size_t end = atomic_load(&ring->published);
    if (at == end)
        return;
    while (at != end) {
        struct bk_io_request *request = bk_ring_at(ring, at);
        at += bk_io_request_size(request->count);
        carry_out(thread, request);
    }
    atomic_store(&ring->released, end);
    thread->answered = true;
}

static void tell_router(struct bk_io_thread *thread)
{
    if (bk_ring_publish(&thread->events) || thread->answered)
        bk_wakeup_send(thread->router);
    thread->answered = false;
}

/* Returns once the routing thread has handled the events up to position. Whatever it asked for
 * meanwhile has then been done, so a client that it paused is not read again. */
static void await_router(struct bk_io_thread *thread, size_t position)
{
    for (;;) {
        thread->known_released = atomic_load(&thread->events.released);
        run_requests(thread);
        tell_router(thread);
        if (bk_ring_reached(thread->known_released, position))
            return;
        bk_wakeup_announce(&thread->wakeup, BK_SLEEP_WAITING);
        bk_wakeup_wait(&thread->wakeup,
                       atomic_load(&thread->events.released) != thread->known_released ||
                           bk_ring_has_records(&thread->requests));
    }
}

static struct bk_io_event *next_event(const struct bk_io_thread *thread)
{
    return bk_ring_at(&thread->events, thread->events.written);
}

/* There is always room for the next event, and sockets are read straight into it. */
static void add_event(struct bk_io_thread *thread, enum bk_io_event_type type, struct bk_conn *conn,
                      enum reason why, struct bytes data)
{
    struct bk_ring *ring = &thread->events;
    struct bk_io_event *event = next_event(thread);
    *event = (struct bk_io_event){ conn, (uint32_t)data.len, (uint16_t)type, (uint16_t)why };
    if (data.ptr != event->data)
        bytes_put(event->data, data);
    ring->written += bk_io_event_size(data.len);
    thread->net->received = next_event(thread)->data;

    size_t needed = ring->written + LARGEST_EVENT - ring->size;
    if (!bk_ring_reached(thread->known_released, needed))
        await_router(thread, needed);
    else if (bk_ring_unpublished(ring) >= PUBLISH_FROM)
        tell_router(thread);
}

static void add_conn_event(struct bk_conn *conn, enum bk_io_event_type type, enum reason why,
                           struct bytes data)
{
    add_event(conn->net->context, type, conn, why, data);
}

static void on_received(void *conn, struct bytes data)
{
    add_conn_event(conn, BK_IO_RECEIVED, REASON_NONE, data);
}

static void on_writable(void *conn)
{
    add_conn_event(conn, BK_IO_WRITABLE, REASON_NONE, BYTES(""));
}

static void on_ended(void *conn, enum reason why, const char *detail)
{
    add_conn_event(conn, BK_IO_ENDED, why, bytes_of(detail, detail ? strlen(detail) + 1 : 0));
}

static void on_gone(struct bk_conn *conn)
{
    conn->net->conn_count--;
    add_conn_event(conn, BK_IO_GONE, REASON_NONE, BYTES(""));
}

/* What is read from a client before the core can pause it has to be copied aside there. So the
 * thread gets no more than one turn ahead, unless that is little. */
static void on_awake(void *context)
{
    struct bk_io_thread *thread = context;
    bk_wakeup_announce(&thread->wakeup, BK_SLEEP_NONE);
    /* A timer may run before the loop polls, and nobody would wake it from that poll any more. */
    uv_stop(&thread->loop);
    if (thread->events.written - thread->known_released >= PUBLISH_FROM) {
        size_t little = thread->events.written - PUBLISH_FROM;
        await_router(thread,
                     bk_ring_reached(little, thread->turn_ends[1]) ? thread->turn_ends[1] : little);
    }
}

static const struct bk_net_handler handler = {
    .conn = { on_received, on_writable, on_ended },
    .awake = on_awake,
};

static void poll_sockets(struct bk_io_thread *thread)
{
    bool sweeps = thread->polls_to_sweep;
    bk_wakeup_announce(&thread->wakeup, BK_SLEEP_POLLING);
    bool busy = sweeps || bk_ring_has_records(&thread->requests);
    if (busy)
        bk_wakeup_announce(&thread->wakeup, BK_SLEEP_NONE);
    uv_run(&thread->loop, busy ? UV_RUN_NOWAIT : UV_RUN_ONCE);
    bk_wakeup_announce(&thread->wakeup, BK_SLEEP_NONE);

    if (sweeps && --thread->polls_to_sweep == 0)
        add_event(thread, BK_IO_SWEPT, NULL, REASON_NONE, BYTES(""));
    if (thread->events.written != thread->turn_ends[0]) {
        thread->turn_ends[1] = thread->turn_ends[0];
        thread->turn_ends[0] = thread->events.written;
    }
    tell_router(thread);
}

/* Closed connections get their moment to finish sending. The net frees itself after the last. */
static void wind_down(struct bk_io_thread *thread)
{
    uv_unref((uv_handle_t *)&thread->wakeup.async);
    bk_net_wind_down(thread->net);
    for (bool alive = true; alive;) {
        alive = uv_run(&thread->loop, UV_RUN_ONCE);
        tell_router(thread);
    }
}

static void run(void *context)
{
    struct bk_io_thread *thread = context;
    char name[16];
    (void)snprintf(name, sizeof name, "io-%u", thread->number);
    os_name_thread(name);
    for (;;) {
        run_requests(thread);
        bk_net_end(thread->net);
        tell_router(thread);
        if (thread->stopping)
            break;
        poll_sockets(thread);
    }
    wind_down(thread);
}

/* Its loop is not running. */
static void discard(struct bk_io_thread *thread)
{
    uv_run(&thread->loop, UV_RUN_DEFAULT);
    uv_loop_close(&thread->loop);
    free(thread->requests.bytes);
    free(thread->events.bytes);
    free(thread);
}

static struct bk_io_thread *cannot_start(int error, struct fault *fault)
{
    fault_format(fault, FAULT_UNAVAILABLE, "%s", uv_strerror(error));
    return NULL;
}

/* Its loop and wakeup exist. */
static bool launch(struct bk_io_thread *thread, struct fault *fault)
{
    bk_ring_init(&thread->requests, REQUEST_RING_SIZE, bk_io_request_size(BK_MAX_LENT_PARTS));
    bk_ring_init(&thread->events, EVENT_RING_SIZE, LARGEST_EVENT);
    thread->net = bk_net_new(&thread->loop, &handler, thread, fault);
    if (!thread->net)
        return false;
    thread->net->hand_back = on_gone;
    thread->net->received = next_event(thread)->data;
    int error = uv_thread_create(&thread->id, run, thread);
    if (error) {
        bk_net_wind_down(thread->net);
        cannot_start(error, fault);
    }
    return !error;
}

struct bk_io_thread *bk_io_thread_start(unsigned number, struct bk_wakeup *router,
                                        struct fault *fault)
{
    struct bk_io_thread *thread = mem_zalloc(sizeof *thread);
    thread->number = number;
    thread->router = router;
    int error = uv_loop_init(&thread->loop);
    if (error) {
        free(thread);
        return cannot_start(error, fault);
    }
    error = bk_wakeup_init(&thread->wakeup, &thread->loop);
    if (error)
        cannot_start(error, fault);
    else if (launch(thread, fault))
        return thread;
    else
        bk_wakeup_close(&thread->wakeup, NULL);
    discard(thread);
    return NULL;
}

void bk_io_thread_free(struct bk_io_thread *thread)
{
    uv_thread_join(&thread->id);
    bk_wakeup_close(&thread->wakeup, NULL);
    discard(thread);
}
