#include "common/base/clock.h"

#include "common/testing/test_cmocka.h"
#include "common/testing/test_random.h"

static void reads_rfc_3339(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        int64_t utc_ms;
    } cases[] = {
        { "1970-01-01T00:00:00Z", 0 },
        { "2024-02-29t12:00:00.5z", 1709208000500 },
        { "2024-03-01T02:00:00.123456789+14:00", 1709208000123 },
        { "2024-02-29T08:30:00-03:30", 1709208000000 },
        { "1969-12-31T23:59:59Z", -1000 },
        { "2024-02-29 12:00:00-00:00", 1709208000000 },
        { "2024-02-29T12:00:00.99999999999999999999999999999999Z", 1709208000999 },
        { "2016-12-31T23:59:60Z", 1483228800000 },
        { "2017-01-01T08:59:60.25+09:00", 1483228800250 },
        { "0000-01-01T00:00:00Z", -62167219200000 },
        { "0000-02-29T00:00:00+23:59", -62162207940000 },
        { "9999-12-31T23:59:60Z", 253402300800000 },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        int64_t utc_ms = 1;
        assert_true(clock_parse(cases[i].text, &utc_ms));
        assert_int_equal(utc_ms, cases[i].utc_ms);
    }
}

static void refuses_all_else(void **state)
{
    (void)state;
    static const char *const cases[] = {
        "",
        "2024-01-01",
        "2024-01-01T00:00:00",
        "2023-02-29T00:00:00Z",
        "2024-13-01T00:00:00Z",
        "2024-01-01T24:00:00Z",
        "2024-01-01T12:00:60Z",
        "2016-12-31T23:59:61Z",
        "2024-01-01_00:00:00Z",
        "2024-01-01T00:00:00.Z",
        "2024-01-01T00:00:00Zx",
        "2024-01-01T00:00:00+0100",
        "2024-01-01T00:00:00+01:60",
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        int64_t utc_ms;
        assert_false(clock_parse(cases[i], &utc_ms));
    }
}

static void reads_what_it_writes(void **state)
{
    (void)state;
    char text[CLOCK_TEXT_MAX];
    assert_string_equal(clock_format(1709208000050, text), "2024-02-29T12:00:00.050Z");
    assert_string_equal(clock_format(INT64_MAX, text), "9999-12-31T23:59:59.999Z");
    test_random_seed(1);
    for (int round = 0; round < 2000; round++) {
        int64_t written = (int64_t)test_random_below(UINT32_MAX) * 50000 + test_random_below(50000);
        int64_t read = -1;
        assert_true(clock_parse(clock_format(written, text), &read));
        assert_int_equal(read, written);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_rfc_3339),
        cmocka_unit_test(refuses_all_else),
        cmocka_unit_test(reads_what_it_writes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
