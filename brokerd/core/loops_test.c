/* Loops, and senders that only look like one, on the test's own clock. */
#include "brokerd/core/receiver.h"
#include "brokerd/core/test_rig.h"
#include "common/testing/test_random.h"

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
    static const struct bk_receiver_type type = { .kind = 2, .relays = true, .send = leave };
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
                            "bridge \"out\"");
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loop_is_named_and_stopped),
        cmocka_unit_test(a_real_sender_loses_nothing_whatever_its_rhythm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
