#include "brokerd/core/loops/timing.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "common/testing/test_fixed_secret.h"

enum { START_MS = 1000000 };

/* Copies of one message, each of which comes again a lap after it came, or after it left. */
struct sender {
    unsigned copies;
    uint32_t lap_ms;
    uint32_t jitter_ms;
    bool follows_holds;
    bool needs_answer;
};

struct outcome {
    unsigned proved_at; /* the lap, or 0 */
    unsigned holds;
    int64_t longest_hold_ms;
};

static struct outcome run(struct sender sender, unsigned laps)
{
    struct bk_timing *timing = calloc(1, sizeof *timing);
    struct outcome outcome = { 0 };
    uint64_t key = 1 + test_random_below(UINT32_MAX);
    int64_t due_ms[BK_TIMING_COPIES];
    int64_t held_until_ms = 0;
    int64_t now_ms = START_MS;
    for (unsigned i = 0; i < sender.copies; i++)
        due_ms[i] = (i ? due_ms[i - 1] : now_ms) + test_random_below(sender.lap_ms / sender.copies);
    for (unsigned pass = 0; pass < laps * sender.copies && !outcome.proved_at; pass++) {
        int64_t *due = &due_ms[pass % sender.copies];
        now_ms = *due > now_ms ? *due : now_ms;
        struct bk_timing_verdict verdict =
            bk_timing_pass(timing, key, now_ms >= held_until_ms, now_ms);
        if (verdict.lap_ms)
            outcome.proved_at = pass / sender.copies;
        if (verdict.bets)
            held_until_ms = now_ms + verdict.hold_ms;
        outcome.holds += verdict.hold_ms > 0;
        if (verdict.hold_ms > outcome.longest_hold_ms)
            outcome.longest_hold_ms = verdict.hold_ms;
        *due = sender.follows_holds && held_until_ms > now_ms ? held_until_ms : now_ms;
        if (sender.needs_answer) /* which may come at any moment of a hold */
            *due += test_random_below(1 + (uint64_t)bk_timing_answer_hold_ms(timing, *due));
        *due += sender.lap_ms + test_random_below(1 + sender.jitter_ms);
    }
    free(timing);
    return outcome;
}

static struct sender any_sender(unsigned most_copies, uint32_t jitter_ms)
{
    return (struct sender){ .copies = 1 + test_random_below(most_copies),
                            .lap_ms = 1000U << test_random_below(10),
                            .jitter_ms = jitter_ms };
}

static void a_loop_is_proved(void **state)
{
    (void)state;
    static const struct {
        unsigned most_copies;
        uint32_t jitter_ms;
        unsigned laps;
    } cases[] = { { 1, 2, 35 }, { BK_TIMING_COPIES, 2, 200 }, { 1, 50, 600 }, { 1, 500, 3000 } };
    test_random_seed(1);
    for (unsigned i = 0; i < 400; i++) {
        struct sender loop = any_sender(cases[i % 4].most_copies, cases[i % 4].jitter_ms);
        loop.follows_holds = true;
        assert_int_not_equal(run(loop, cases[i % 4].laps).proved_at, 0);
    }
}

static void a_heartbeat_is_held_briefly_and_seldom(void **state)
{
    (void)state;
    test_random_seed(2);
    for (unsigned i = 0; i < 100; i++) {
        struct outcome outcome = run(any_sender(1, 2), 1000);
        assert_int_equal(outcome.proved_at, 0);
        assert_in_range(outcome.holds, 1, 12);
        assert_in_range(outcome.longest_hold_ms, 20, 140);
    }
}

static void no_real_sender_is_taken_for_a_loop(void **state)
{
    (void)state;
    test_random_seed(3);
    for (unsigned i = 0; i < 400; i++) {
        struct sender sender = any_sender(i % 4 < 2 ? 1 : 3, 1U << test_random_below(12));
        sender.follows_holds = sender.needs_answer = i % 2;
        struct outcome outcome = run(sender, 1500);
        assert_int_equal(outcome.proved_at, 0);
        assert_in_range(outcome.longest_hold_ms, 0, 700);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loop_is_proved),
        cmocka_unit_test(a_heartbeat_is_held_briefly_and_seldom),
        cmocka_unit_test(no_real_sender_is_taken_for_a_loop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
