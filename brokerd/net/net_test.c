#include "brokerd/net/net.h"

#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

#include "brokerd/net/io_thread.h"
#include "common/base/mem.h"

static void the_default_follows_cores_and_memory(void **state)
{
    (void)state;
    static const struct {
        unsigned cores;
        unsigned memory_mib;
        unsigned threads;
    } cases[] = {
        { 1, 4096, 0 },  { 2, 4096, 0 }, { 3, 4096, 2 }, { 4, 4096, 3 }, { 9, 4096, 8 },
        { 64, 4096, 8 }, { 4, 0, 3 },    { 64, 256, 4 }, { 64, 63, 0 },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_int_equal(
            bk_net_default_threads(cases[i].cores, (uint64_t)cases[i].memory_mib << 20),
            cases[i].threads);
}

static void ask(struct bk_io_thread *thread, enum bk_io_request_type type, struct bk_conn *conn)
{
    struct bk_io_request *request = bk_ring_at(&thread->requests, thread->requests.written);
    *request = (struct bk_io_request){ .conn = conn, .type = (uint8_t)type };
    thread->requests.written += bk_io_request_size(0);
    bk_ring_publish(&thread->requests);
    bk_wakeup_send(&thread->wakeup);
}

static enum bk_io_event_type await_event(struct bk_io_thread *thread)
{
    struct bk_ring *ring = &thread->events;
    while (!bk_ring_has_records(ring)) {
        bk_wakeup_announce(thread->router, BK_SLEEP_WAITING);
        bk_wakeup_wait(thread->router, bk_ring_has_records(ring));
    }
    const struct bk_io_event *event = bk_ring_at(ring, bk_ring_read_position(ring));
    enum bk_io_event_type type = event->type;
    atomic_fetch_add(&ring->released, bk_io_event_size(event->len));
    return type;
}

/* What cannot be watched fails by a timer that is due at once, so before the next poll. */
static void a_thread_does_not_sleep_on_what_a_timer_did(void **state)
{
    (void)state;
    alarm(60); /* the fault is a hang */
    uv_loop_t loop;
    struct bk_wakeup router;
    struct fault fault;
    assert_int_equal(uv_loop_init(&loop), 0);
    assert_int_equal(bk_wakeup_init(&router, &loop), 0);
    struct bk_io_thread *thread = bk_io_thread_start(1, &router, &fault);
    assert_non_null(thread);
    struct bk_conn conn = { .net = thread->net,
                            .watch.socket = open("/dev/null", O_RDONLY),
                            .phase = BK_PHASE_OPEN,
                            .broken = true };

    ask(thread, BK_IO_ADOPT, &conn);
    assert_int_equal(await_event(thread), BK_IO_ENDED);
    ask(thread, BK_IO_CLOSE, &conn);
    assert_int_equal(await_event(thread), BK_IO_GONE);

    ask(thread, BK_IO_STOP, NULL);
    bk_io_thread_free(thread);
    free(conn.layers);
    bk_wakeup_close(&router, NULL);
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&loop), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_default_follows_cores_and_memory),
        cmocka_unit_test(a_thread_does_not_sleep_on_what_a_timer_did),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
