/* Loops, and senders that only look like one, on the test's own clock. */
#include "brokerd/core/receiver.h"
#include "brokerd/core/test_rig.h"
#include "common/testing/test_fixed_secret.h"

enum { MINUTE_MS = 60000, MAX_LAP_MS = 512 };

/* Messages enter by one bridge and leave by another, from where they may come round. */
struct ring {
    struct rig rig;
    struct bk_receiver in;
    struct bk_receiver out;
    int64_t lap_ms; /* 0 if they do not */
    unsigned copies;
    unsigned due[MAX_LAP_MS];
    uint64_t left;
};

static enum reason leave(struct bk_receiver *receiver, struct bk_handover *handover)
{
    struct ring *ring = CONTAINER_OF(receiver, struct ring, out);
    (void)handover;
    unsigned *due = &ring->due[(ring->rig.now_ms + ring->lap_ms) % MAX_LAP_MS];
    ring->left++;
    if (ring->lap_ms && *due < 20) /* as a peer's queue would have it */
        *due += ring->copies;
    return REASON_NONE;
}

static void begin(struct ring *ring)
{
    static const struct bk_receiver_type type = {
        .kind = 2, .label = "bridge", .relays = true, .send = leave
    };
    rig_start(&ring->rig);
    bk_receiver_attach(ring->rig.core, &ring->in, &type, BYTES("in"));
    bk_receiver_attach(ring->rig.core, &ring->out, &type, BYTES("out"));
    bk_receiver_subscribe(ring->rig.core, &ring->out,
                          &(struct bk_receiver_filter){ .filter = BYTES("#") }, 1, false);
    bk_receiver_set_online(ring->rig.core, &ring->out, true);
}

static void end(struct ring *ring)
{
    bk_receiver_detach(ring->rig.core, &ring->in);
    bk_receiver_detach(ring->rig.core, &ring->out);
    rig_end(&ring->rig);
}

static void step(struct ring *ring, unsigned fresh)
{
    struct bk_rates *rates = NULL;
    rig_pass(&ring->rig, 1);
    unsigned *due = &ring->due[ring->rig.now_ms % MAX_LAP_MS];
    for (fresh += *due, *due = 0; fresh; fresh--) {
        struct bk_content content = { .topic = BYTES("t"), .expires_ms = BK_NEVER };
        bk_receiver_publish(ring->rig.core, &ring->in, &content, &rates);
    }
}

static void a_loop_is_named_and_stopped(void **state)
{
    (void)state;
    static const int64_t laps_ms[] = { 1, 30, 400 };
    for (size_t i = 0; i < 2 * ARRAY_LEN(laps_ms); i++) {
        struct ring ring = { .lap_ms = laps_ms[i / 2], .copies = 1 + i % 2 };
        begin(&ring);
        for (int ms = 0; ms < MINUTE_MS; ms++)
            step(&ring, ms == 0);
        assert_string_equal(bk_receiver_loop(ring.rig.core),
                            "a message on \"t\" keeps coming in by bridge \"in\" and leaving by "
                            "bridge \"out\"; its repeats are dropped");
        uint64_t before = ring.left;
        for (int ms = 0; ms < MINUTE_MS / 4; ms++)
            step(&ring, ms == 0);
        assert_in_range(ring.left - before, 1, 8);
        end(&ring);
    }
}

static void a_real_sender_loses_nothing_whatever_its_rhythm(void **state)
{
    (void)state;
    test_random_seed(1);
    for (int round = 0; round < 12; round++) {
        struct ring ring = { 0 };
        unsigned period_ms = 5 + (unsigned)test_random_below(round < 6 ? 100 : 1200);
        unsigned burst = 1 + (unsigned)test_random_below(period_ms / 10 + 1);
        uint64_t sent = 0;
        begin(&ring);
        for (unsigned ms = 0; ms < MINUTE_MS; ms++) {
            bool sends = ms < MINUTE_MS * 3 / 4 &&
                         (round % 2 ? ms % period_ms : test_random_below(period_ms)) == 0;
            step(&ring, sends ? burst : 0);
            sent += sends ? burst : 0;
        }
        assert_null(bk_receiver_loop(ring.rig.core));
        assert_int_equal(ring.left, sent);
        end(&ring);
    }
}

/* Many messages circle, and queue for a link of limited rate: ours, or one further on. */
struct slow_ring {
    struct rig rig;
    struct bk_receiver in;
    struct bk_receiver out;
    bool queues_here;
    bool has_room;
    bool is_open;      /* nothing comes round */
    struct buf beyond; /* struct numbered */
    int64_t longest_wait_ms;
    uint64_t left;
};

enum { STEP_MS = 10 }; /* so 100 a second */

struct numbered {
    uint32_t number;
    uint8_t qos;
};

static struct numbered numbered_of(const struct bk_handover *handover)
{
    struct numbered message = { .qos = handover->options->qos };
    bytes_put((uint8_t *)&message.number, handover->content->payload);
    return message;
}

static bool slow_has_room(struct bk_receiver *receiver, uint8_t qos)
{
    const struct slow_ring *ring = CONTAINER_OF(receiver, struct slow_ring, out);
    (void)qos;
    return ring->has_room || !ring->queues_here;
}

static enum reason slow_leave(struct bk_receiver *receiver, struct bk_handover *handover)
{
    struct slow_ring *ring = CONTAINER_OF(receiver, struct slow_ring, out);
    int64_t wait_ms = bk_core_utc_ms(ring->rig.core) - handover->content->created_utc_ms;
    ring->longest_wait_ms = wait_ms > ring->longest_wait_ms ? wait_ms : ring->longest_wait_ms;
    ring->has_room = false;
    ring->left++;
    if (!ring->is_open)
        *BUF_PUSH(&ring->beyond, struct numbered) = numbered_of(handover);
    return REASON_NONE;
}

static void slow_begin(struct slow_ring *ring)
{
    static const struct bk_receiver_type type = {
        .kind = 2, .label = "bridge", .relays = true, .has_room = slow_has_room, .send = slow_leave
    };
    rig_start(&ring->rig);
    bk_receiver_attach(ring->rig.core, &ring->in, &type, BYTES("in"));
    bk_receiver_attach(ring->rig.core, &ring->out, &type, BYTES("out"));
    bk_receiver_subscribe(ring->rig.core, &ring->out,
                          &(struct bk_receiver_filter){ .filter = BYTES("#"), .qos = 1 }, 1, false);
    bk_receiver_set_online(ring->rig.core, &ring->out, true);
}

static void slow_end(struct slow_ring *ring)
{
    bk_receiver_detach(ring->rig.core, &ring->in);
    bk_receiver_detach(ring->rig.core, &ring->out);
    buf_deinit(&ring->beyond);
    rig_end(&ring->rig);
}

static void slow_arrive(struct slow_ring *ring, struct numbered message)
{
    struct bk_rates *rates = NULL;
    struct bk_content content = { .topic = BYTES("t"),
                                  .payload = bytes_of(&message.number, sizeof message.number),
                                  .expires_ms = BK_NEVER,
                                  .qos = message.qos };
    bk_receiver_publish(ring->rig.core, &ring->in, &content, &rates);
}

static void slow_enter(struct slow_ring *ring, uint32_t number)
{
    slow_arrive(ring, (struct numbered){ number, 1 });
}

/* One message passes the slow link. */
static void slow_step(struct slow_ring *ring)
{
    ring->has_room = true;
    bk_receiver_wake(ring->rig.core, &ring->out);
    rig_pass(&ring->rig, STEP_MS);
    if (!ring->beyond.len)
        return;
    struct numbered message = BUF_ITEMS(&ring->beyond, struct numbered)[0];
    buf_consume(&ring->beyond, sizeof message);
    slow_arrive(ring, message);
}

static void a_slow_loop_is_stopped_too(void **state)
{
    (void)state;
    static const struct {
        bool queues_here;
        uint32_t count;
        int new_every_ms;
    } cases[] = { { true, 100, 0 },
                  { false, 100, 0 },
                  { false, 700, 0 },
                  { true, 3000, 0 },
                  { true, 200, 100 } };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct slow_ring ring = { .queues_here = cases[i].queues_here };
        uint32_t number = 0;
        int lap_ms = (int)cases[i].count * STEP_MS;
        slow_begin(&ring);
        while (number < cases[i].count)
            slow_enter(&ring, number++);
        for (int ms = 0; !bk_receiver_loop(ring.rig.core); ms += STEP_MS) {
            assert_in_range(ms, 0, 50 * lap_ms);
            slow_step(&ring);
            if (cases[i].new_every_ms && ms % cases[i].new_every_ms == 0)
                slow_enter(&ring, number++);
        }
        for (int ms = 0, still_ms = 0; still_ms < lap_ms; ms += STEP_MS) {
            uint64_t before = ring.left;
            assert_in_range(ms, 0, 50 * (int)number * STEP_MS);
            slow_step(&ring);
            still_ms = ring.left == before && !ring.beyond.len ? still_ms + STEP_MS : 0;
        }
        assert_int_equal(bk_receiver_counts(&ring.out).waiting, 0);
        slow_end(&ring);
    }
}

static void sensors_that_repeat_themselves_lose_nothing(void **state)
{
    (void)state;
    static const struct {
        uint32_t count;
        int every_ms;
        int64_t longest_wait_ms;
    } cases[] = { { 1, 1000, 150 }, { 100, 50, 150 }, { 200, STEP_MS, 3100 } };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct slow_ring ring = { .is_open = true };
        uint32_t sent = 0;
        slow_begin(&ring);
        for (int ms = 0; ms < 3 * MINUTE_MS; ms += STEP_MS) {
            if (ms % cases[i].every_ms == 0 && ms < 3 * MINUTE_MS - 10000)
                slow_enter(&ring, sent++ % cases[i].count);
            slow_step(&ring);
        }
        assert_null(bk_receiver_loop(ring.rig.core));
        assert_int_equal(ring.left, sent);
        assert_in_range(ring.longest_wait_ms, 0, cases[i].longest_wait_ms);
        slow_end(&ring);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loop_is_named_and_stopped),
        cmocka_unit_test(a_real_sender_loses_nothing_whatever_its_rhythm),
        cmocka_unit_test(a_slow_loop_is_stopped_too),
        cmocka_unit_test(sensors_that_repeat_themselves_lose_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
