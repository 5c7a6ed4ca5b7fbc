#include "brokerd/core/base/clock.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define HOUR INT64_C(3600000)
#define NOW INT64_C(1800000000000)

static struct bk_clock_record reading(const char *boot, int64_t uptime_ms, int64_t utc_ms,
                                      bool synchronized)
{
    return (struct bk_clock_record){ .utc_ms = utc_ms,
                                     .latest_utc_ms = utc_ms,
                                     .uptime_ms = uptime_ms,
                                     .synchronized = synchronized,
                                     .boot_id = bytes_str(boot) };
}

static int64_t downtime(struct bk_clock_record before, struct bk_clock_record after)
{
    return bk_clock_downtime_ms(&before, &after);
}

static void within_one_boot_the_wall_clock_is_not_asked(void **state)
{
    (void)state;
    assert_int_equal(downtime(reading("a", 5, 1000, false), reading("a", 12, NOW, true)), 7);
    assert_int_equal(downtime(reading("a", 5, NOW, true), reading("a", 12, 1000, false)), 7);
}

static void across_boots_a_sound_wall_clock_counts(void **state)
{
    (void)state;
    struct bk_clock_record later = reading("b", 1, NOW + HOUR, true);
    assert_int_equal(downtime(reading("a", 5, NOW, true), later), HOUR);
    later.synchronized = false;
    assert_int_equal(downtime(reading("a", 5, NOW, false), later), HOUR);
    assert_int_equal(downtime(reading("", 5, NOW, false), reading("", 9, NOW + HOUR, false)), HOUR);
}

static void downtime_that_cannot_be_known_is_zero(void **state)
{
    (void)state;
    struct bk_clock_record right = reading("b", 1, NOW, false);
    assert_int_equal(downtime(reading("a", 5, 1000, false), right), 0);
    assert_int_equal(downtime(reading("a", 5, NOW + HOUR, true), right), 0);

    struct bk_clock_record behind = reading("a", 5, NOW - 72 * HOUR, false);
    assert_int_equal(downtime(behind, reading("b", 1, NOW, true)), 0);
    behind.latest_utc_ms = NOW - HOUR;
    assert_int_equal(downtime(behind, right), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(within_one_boot_the_wall_clock_is_not_asked),
        cmocka_unit_test(across_boots_a_sound_wall_clock_counts),
        cmocka_unit_test(downtime_that_cannot_be_known_is_zero),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
