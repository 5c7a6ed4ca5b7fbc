#include "common/history/column.h"

#include <float.h>

#include "common/testing/test_cmocka.h"
#include "common/testing/test_random.h"

static double random_value(void)
{
    static const double odd[] = { -0.0, DBL_MAX, -DBL_MIN, 0.1 + 0.2, 1e10, -9999999999.5, 1e-7 };
    static const double divisors[] = { 1, 10, 100, 1e6, 1e7, 3 };
    if (!test_random_below(10))
        return odd[test_random_below(ARRAY_LEN(odd))];
    return (test_random_below(2000000) - 1e6) / divisors[test_random_below(ARRAY_LEN(divisors))];
}

static void readings_come_back_bit_for_bit(void **state)
{
    (void)state;
    static struct history_reading added[5000];
    struct history_column column = { 0 };
    test_random_seed(7);
    for (size_t i = 0; i < ARRAY_LEN(added); i++) {
        added[i].topic = test_random_below(100000);
        added[i].time_ms = 1900000000000 + test_random_below(1U << i % 32);
        added[i].value = random_value();
        history_column_add(&column, added[i]);
    }
    struct history_reading reading = { 0 };
    struct bytes rest = buf_bytes(&column.encoded);
    for (size_t i = 0; i < ARRAY_LEN(added); i++) {
        struct bytes before = rest;
        struct history_reading ignored = reading;
        assert_true(history_column_next(&rest, &reading));
        assert_memory_equal(&reading, &added[i], sizeof reading);
        struct bytes cut = bytes_of(before.ptr, before.len - rest.len - 1);
        assert_true(!history_column_next(&cut, &ignored) && cut.len);
    }
    assert_true(!history_column_next(&rest, &reading) && !rest.len);
    buf_deinit(&column.encoded);
}

static void a_usual_reading_takes_a_few_bytes(void **state)
{
    (void)state;
    struct history_column column = { .last = { 7, 1900000000000, 21.4 } };
    history_column_add(&column, (struct history_reading){ 7, 1900000005000, 21.5 });
    assert_int_equal(column.encoded.len, 5);
    buf_deinit(&column.encoded);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(readings_come_back_bit_for_bit),
        cmocka_unit_test(a_usual_reading_takes_a_few_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
