/* A client is accepted, and does its handshakes, on the routing thread. Once its CONNECT has come,
 * it moves to the I/O thread that has the fewest. Its struct bk_conn stays where it is, and from
 * then on the routing thread touches only its user, transport and remote parts.
 *
 * Output is lent, not copied. Say that the core lends A, B and C, and the socket takes half of A.
 * The thread skips B and C, and all three come back in order, to the front of the outbox. The core
 * then holds just what it would hold had it made the system call itself, and waits for "writable".
 *
 * When a thread has too much to write, the routing thread waits for it. That takes no longer than
 * those writes would have taken here, and it slows publishers in the same way. Calling the
 * connection full instead would drop QoS 0 for a subscriber that reads all it is sent. */
#include "brokerd/net/threads.h"

#include <stdlib.h>

#include "brokerd/net/batch.h"
#include "brokerd/net/io_thread.h"
#include "brokerd/net/phase.h"
#include "brokerd/net/wait.h"

enum {
    MAX_LENT_COST = 2 << 20,       /* to one thread */
    MAX_LENT_PER_CONN = 256 << 10, /* bytes, which a client that does not read may get back */
    SUBMIT_FROM = 128 << 10,       /* with this much, a thread starts before the turn has ended */
};

struct bk_threads {
    struct bk_net *net;
    uv_check_t after_poll;
    uv_idle_t keep_turning;
    unsigned open_handles;
    struct buf postponed; /* events for the next turn */
    struct buf held;      /* struct bk_conn *, oldest first */
    size_t sweeping;      /* how many of those the running sweep is for */
    unsigned sweeps_left;
    bool waited; /* in bk_threads_flush(), which may have given the core more to do */
    unsigned last_chosen;
    size_t moved_count;
    BK_CACHE_GAP(before_wakeup);
    struct bk_wakeup wakeup;
    BK_CACHE_GAP(after_wakeup);
    unsigned count;
    struct bk_io_thread *all[];
};

static struct bk_io_thread *thread_of(const struct bk_conn *conn)
{
    return conn->net->context;
}

static struct bk_threads *threads_of(const struct bk_io_thread *thread)
{
    return CONTAINER_OF(thread->router, struct bk_threads, wakeup);
}

static void submit(struct bk_io_thread *thread)
{
    thread->unsubmitted_cost = 0;
    if (bk_ring_publish(&thread->requests))
        bk_wakeup_send(&thread->wakeup);
}

/* Not before all has come back, so that nothing new is written ahead of it. */
static void report_writable(const struct bk_net *net, struct bk_conn *conn)
{
    /* In one condition, GCC would load these with the word that holds the I/O thread's flags. */
    if (conn->lent_bytes)
        return;
    if (!conn->remote.owed_writable || conn->remote.full || conn->remote.let_go)
        return;
    conn->remote.owed_writable = false;
    conn->remote.retry = true;
    net->handler->conn.writable(conn->user);
}

static void take_back(const struct bk_net *net, const struct bk_io_request *request)
{
    struct bk_conn *conn = request->conn;
    conn->lent_bytes -= request->len;
    if (request->unsent && !request->skipped)
        conn->remote.full = true;
    net->handler->returned(net->context, conn->remote.let_go ? NULL : conn->user, request->loan,
                           request->len - request->unsent);
    report_writable(net, conn);
}

static bool has_answers(const struct bk_io_thread *thread)
{
    return atomic_load(&thread->requests.released) != thread->reclaimed;
}

static void reclaim(struct bk_io_thread *thread)
{
    const struct bk_net *net = threads_of(thread)->net;
    for (size_t end = atomic_load(&thread->requests.released); thread->reclaimed != end;) {
        const struct bk_io_request *request = bk_ring_at(&thread->requests, thread->reclaimed);
        thread->reclaimed += bk_io_request_size(request->count);
        thread->lent_cost -= request->cost;
        if (request->type == BK_IO_WRITE)
            take_back(net, request);
    }
}

/* It has requests outstanding. The others are given theirs first, to work on meanwhile. */
static void await_answers(struct bk_io_thread *thread)
{
    struct bk_threads *threads = threads_of(thread);
    threads->waited = true;
    while (!has_answers(thread)) {
        for (unsigned i = 0; i < threads->count; i++)
            submit(threads->all[i]);
        bk_wakeup_announce(&threads->wakeup, BK_SLEEP_WAITING);
        bk_wakeup_wait(&threads->wakeup, has_answers(thread));
    }
    reclaim(thread);
}

static bool has_room_for(const struct bk_io_thread *thread, size_t part_count)
{
    const struct bk_ring *ring = &thread->requests;
    return ring->written + bk_io_request_size(part_count) - thread->reclaimed <= ring->size;
}

static struct bk_io_request *add_request(struct bk_io_thread *thread, size_t part_count)
{
    struct bk_io_request *request = bk_ring_at(&thread->requests, thread->requests.written);
    thread->requests.written += bk_io_request_size(part_count);
    return request;
}

static void ask(struct bk_io_thread *thread, enum bk_io_request_type type, struct bk_conn *conn)
{
    while (!has_room_for(thread, 0))
        await_answers(thread);
    *add_request(thread, 0) = (struct bk_io_request){ .conn = conn, .type = (uint8_t)type };
}

void bk_threads_make_room(struct bk_conn *conn)
{
    struct bk_io_thread *thread = thread_of(conn);
    while (conn->lent_bytes >= MAX_LENT_PER_CONN || thread->lent_cost >= MAX_LENT_COST ||
           !has_room_for(thread, BK_MAX_LENT_PARTS))
        await_answers(thread);
}

void bk_threads_lend(struct bk_conn *conn, const struct bytes *parts, size_t count, void *loan,
                     size_t cost)
{
    struct bk_io_thread *thread = thread_of(conn);
    struct bk_io_request *request = add_request(thread, count);
    *request = (struct bk_io_request){ .conn = conn,
                                       .loan = loan,
                                       .cost = (uint32_t)cost,
                                       .type = BK_IO_WRITE,
                                       .count = (uint8_t)count,
                                       .retry = conn->remote.retry };
    for (size_t i = 0; i < count; i++) {
        request->parts[i] = parts[i];
        request->len += (uint32_t)parts[i].len;
    }
    conn->remote.retry = false;
    conn->lent_bytes += request->len;
    thread->lent_cost += request->cost;
    thread->unsubmitted_cost += request->cost;
    if (thread->unsubmitted_cost >= SUBMIT_FROM)
        submit(thread);
}

void bk_threads_pause(struct bk_conn *conn, bool paused)
{
    ask(thread_of(conn), paused ? BK_IO_PAUSE : BK_IO_RESUME, conn);
    if (paused)
        submit(thread_of(conn));
}

void bk_threads_close(struct bk_conn *conn)
{
    conn->remote.let_go = true;
    ask(thread_of(conn), BK_IO_CLOSE, conn);
}

void bk_threads_settle(struct bk_threads *threads)
{
    for (unsigned i = 0; i < threads->count; i++) {
        while (threads->all[i]->lent_cost)
            await_answers(threads->all[i]);
    }
}

/* A device publishes, disconnects, and connects again. Were the new CONNECT handled before a busy
 * thread had read the old socket, the takeover would lose the message and publish the will. */
void bk_threads_hold(struct bk_threads *threads, struct bk_conn *conn)
{
    if (!threads->moved_count)
        return;
    conn->on_worker = true;
    *BUF_PUSH(&threads->held, struct bk_conn *) = conn;
}

static void end_sweep(struct bk_threads *threads)
{
    for (size_t i = 0; i < threads->sweeping; i++) {
        struct bk_conn *conn = BUF_ITEMS(&threads->held, struct bk_conn *)[i];
        if (bk_conn_worker_done(conn))
            bk_conn_watch(conn);
    }
    buf_consume(&threads->held, threads->sweeping * sizeof(struct bk_conn *));
    threads->sweeping = 0;
}

static void begin_sweep(struct bk_threads *threads)
{
    threads->sweeping = BUF_COUNT(&threads->held, struct bk_conn *);
    threads->sweeps_left = threads->count;
    for (unsigned i = 0; i < threads->count; i++)
        ask(threads->all[i], BK_IO_SWEEP, NULL);
}

/* Among equals, the one after the last choice. */
static struct bk_io_thread *choose_thread(struct bk_threads *threads)
{
    unsigned best = threads->last_chosen;
    for (unsigned i = 1; i < threads->count; i++) {
        unsigned other = (threads->last_chosen + threads->count - i) % threads->count;
        if (threads->all[other]->conn_count <= threads->all[best]->conn_count)
            best = other;
    }
    threads->last_chosen = best;
    return threads->all[best];
}

static void move(struct bk_threads *threads, struct bk_conn *conn)
{
    bk_conn_end_arrival(conn);
    if (conn->layers && conn->layers->deadline.place) /* it is about to fail here */
        return;
    struct bk_io_thread *thread = choose_thread(threads);
    bk_poller_watch(threads->net->poller, &conn->watch, 0);
    conn->net = thread->net;
    conn->remote.moved = true;
    thread->conn_count++;
    threads->moved_count++;
    ask(thread, BK_IO_ADOPT, conn);
}

static bool has_news(const struct bk_threads *threads)
{
    for (unsigned i = 0; i < threads->count; i++) {
        if (bk_ring_has_records(&threads->all[i]->events) || has_answers(threads->all[i]))
            return true;
    }
    return threads->postponed.len;
}

static void on_idle(uv_idle_t *idle)
{
    (void)idle; /* while it is active, the loop does not sleep */
}

void bk_threads_flush(struct bk_threads *threads)
{
    threads->waited = false;
    for (const struct list *leaving = &threads->net->leaving; leaving->first;)
        move(threads, CONTAINER_OF(leaving->first, struct bk_layers, in_arriving)->conn);
    if (threads->held.len && !threads->sweeping)
        begin_sweep(threads);
    for (unsigned i = 0; i < threads->count; i++)
        submit(threads->all[i]);

    bk_wakeup_announce(&threads->wakeup, BK_SLEEP_POLLING);
    if (threads->waited || has_news(threads)) {
        bk_wakeup_announce(&threads->wakeup, BK_SLEEP_NONE);
        uv_idle_start(&threads->keep_turning, on_idle);
    } else {
        uv_idle_stop(&threads->keep_turning);
    }
}

static void handle_postponed(struct bk_threads *threads)
{
    for (size_t at = 0; at < threads->postponed.len;) {
        const struct bk_io_event *event = (const void *)(threads->postponed.ptr + at);
        at += bk_io_event_size(event->len);
        if (event->type == BK_IO_SWEPT) {
            if (--threads->sweeps_left == 0)
                end_sweep(threads);
        } else if (!event->conn->remote.let_go) {
            void *user = event->conn->user;
            bk_threads_close(event->conn);
            threads->net->handler->conn.closed(user, event->why,
                                               event->len ? (const char *)event->data : NULL);
        }
    }
    buf_deinit(&threads->postponed);
}

static void handle_event(struct bk_threads *threads, struct bk_io_thread *thread,
                         const struct bk_io_event *event)
{
    struct bk_conn *conn = event->conn;
    if (event->type == BK_IO_GONE) {
        thread->conn_count--;
        threads->moved_count--;
        conn->net = threads->net;
        bk_conn_free(conn);
    } else if (event->type != BK_IO_SWEPT && conn->remote.let_go) {
        return;
    } else if (event->type == BK_IO_RECEIVED) {
        threads->net->handler->conn.received(conn->user, bytes_of(event->data, event->len));
    } else if (event->type == BK_IO_WRITABLE) {
        conn->remote.full = false;
        conn->remote.owed_writable = true;
        report_writable(threads->net, conn);
    } else {
        /* The replies to a client's last packets are written as this turn ends, and a peer that has
         * only stopped sending still gets them. A sweep ends behind the endings that it found. */
        size_t size = bk_io_event_size(event->len);
        memcpy(buf_extend(&threads->postponed, size), event, size);
    }
}

static void collect(struct bk_threads *threads, struct bk_io_thread *thread)
{
    struct bk_ring *ring = &thread->events;
    size_t at = bk_ring_read_position(ring);
    size_t end = atomic_load(&ring->published);
    reclaim(thread); /* with that, every answer that was given before these events */
    if (at == end)
        return;
    while (at != end) {
        const struct bk_io_event *event = bk_ring_at(ring, at);
        at += bk_io_event_size(event->len);
        handle_event(threads, thread, event);
    }
    atomic_store(&ring->released, end);
    bk_wakeup_end_wait(&thread->wakeup);
}

static void on_handle_closed(uv_handle_t *handle)
{
    struct bk_threads *threads = handle->data;
    if (--threads->open_handles)
        return;
    struct bk_net *net = threads->net;
    buf_deinit(&threads->postponed);
    buf_deinit(&threads->held);
    free(threads);
    net->threads = NULL;
    bk_net_end(net);
}

/* Nobody else flushes any more. */
static void wind_down(struct bk_threads *threads)
{
    if (threads->moved_count) {
        bk_threads_flush(threads);
        return;
    }
    for (unsigned i = 0; i < threads->count; i++)
        bk_io_thread_free(threads->all[i]);
    threads->open_handles = 3;
    uv_close((uv_handle_t *)&threads->after_poll, on_handle_closed);
    uv_close((uv_handle_t *)&threads->keep_turning, on_handle_closed);
    bk_wakeup_close(&threads->wakeup, on_handle_closed);
}

static void on_polled(uv_check_t *check)
{
    struct bk_threads *threads = check->data;
    bk_wakeup_announce(&threads->wakeup, BK_SLEEP_NONE);
    if (has_news(threads)) {
        bk_net_begin(threads->net);
        handle_postponed(threads);
        for (unsigned i = 0; i < threads->count; i++)
            collect(threads, threads->all[i]);
        bk_net_end(threads->net);
    }
    if (threads->net->closing)
        wind_down(threads);
}

bool bk_threads_start(struct bk_net *net, unsigned count, struct fault *fault)
{
    struct bk_threads *threads =
        mem_zalloc(sizeof *threads + count * sizeof(struct bk_io_thread *));
    int error = bk_wakeup_init(&threads->wakeup, net->loop);
    if (error) {
        free(threads);
        return fault_set(fault, FAULT_UNAVAILABLE, "mqtt.ioThreads: %s", uv_strerror(error));
    }
    threads->net = net;
    net->threads = threads;
    uv_check_init(net->loop, &threads->after_poll);
    uv_idle_init(net->loop, &threads->keep_turning);
    threads->after_poll.data = threads->keep_turning.data = threads->wakeup.async.data = threads;
    uv_check_start(&threads->after_poll, on_polled);
    for (; threads->count < count; threads->count++) {
        unsigned number = threads->count + 1;
        threads->all[threads->count] = bk_io_thread_start(number, &threads->wakeup, fault);
        if (!threads->all[threads->count])
            return fault_within(fault, "mqtt.ioThreads: cannot start thread %u of %u: ", number,
                                count);
    }
    return true;
}

void bk_threads_stop(struct bk_threads *threads)
{
    threads->sweeping = BUF_COUNT(&threads->held, struct bk_conn *);
    end_sweep(threads);
    for (unsigned i = 0; i < threads->count; i++) {
        ask(threads->all[i], BK_IO_STOP, NULL);
        submit(threads->all[i]);
    }
    wind_down(threads);
}
