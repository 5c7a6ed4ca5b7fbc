#include "brokerd/bridge/pace.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#include "common/base/mem.h"
#include "common/testing/test_random.h"

enum { SECONDS = 20 };

static void no_second_holds_more_than_the_rate_and_little_is_wasted(void **state)
{
    (void)state;
    static const int rates[] = { 1, 7, 100, 5000 };
    static int sent[SECONDS * 1000];
    test_random_seed(1);
    for (size_t r = 0; r < ARRAY_LEN(rates); r++) {
        struct bk_pace pace;
        int in_second = 0;
        int total = 0;
        bk_pace_init(&pace, rates[r]);
        for (int ms = 0, wakes_ms = 0; ms < SECONDS * 1000; ms++) {
            for (sent[ms] = 0; ms == wakes_ms && bk_pace_allows(&pace, ms + 1000); sent[ms]++)
                bk_pace_sent(&pace, ms + 1000);
            if (ms == wakes_ms)
                wakes_ms += 1 + (int)test_random_below(4);
            total += sent[ms];
            in_second += sent[ms] - (ms < 1000 ? 0 : sent[ms - 1000]);
            assert_in_range(in_second, 0, rates[r]);
        }
        assert_in_range(total, rates[r] * SECONDS * 98 / 100, rates[r] * SECONDS);
    }
}

/* The peer takes a message every millisecond. */
static int64_t run(struct bk_pace *pace, int64_t now_ms, int64_t span_ms)
{
    for (int64_t end_ms = now_ms + span_ms; now_ms < end_ms; now_ms++)
        bk_pace_taken(pace, true, now_ms);
    return now_ms;
}

static void the_window_returns_slowly_and_to_half_at_first(void **state)
{
    (void)state;
    struct bk_pace pace;
    bk_pace_init(&pace, 0);
    bk_pace_overloaded(&pace, 100, false, 1000);
    int64_t now_ms = run(&pace, 1000, 1200);
    assert_int_equal(pace.window, 1);
    now_ms = run(&pace, now_ms, 20000);
    assert_int_equal(pace.window, 50);
    run(&pace, now_ms, 700000);
    assert_int_equal(pace.window, UINT16_MAX);
}

static void silence_teaches_a_rate_only_after_real_load(void **state)
{
    (void)state;
    struct bk_pace pace;
    bk_pace_init(&pace, 0);
    bk_pace_overloaded(&pace, 1, true, run(&pace, 1000, 3));
    assert_true(pace.learned_rate == 0);
    bk_pace_connected(&pace);
    bk_pace_overloaded(&pace, 1000, true, run(&pace, 5000, 100));
    assert_in_range(pace.learned_rate, 79, 80);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_second_holds_more_than_the_rate_and_little_is_wasted),
        cmocka_unit_test(the_window_returns_slowly_and_to_half_at_first),
        cmocka_unit_test(silence_teaches_a_rate_only_after_real_load),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
