#include "common/history/numbers.h"

#include <float.h>

#include "common/history/files.h"
#include "common/history/summary.h"
#include "common/testing/test_cmocka.h"
#include "common/testing/test_random.h"

static void print_number(void *out, struct bytes field, const struct history_figures *figures)
{
    buf_printf(out, "%.*s=%.10g ", BYTES_ARG(field), figures->mean);
}

static void assert_numbers(struct bytes payload, const char *expected)
{
    struct buf found = { 0 };
    history_numbers(payload, print_number, &found);
    assert_bytes_equal(buf_bytes(&found), bytes_str(expected));
    buf_deinit(&found);
}

static void payloads_give_their_numbers(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "21.5", "=21.5 " },
        { "\xEF\xBB\xBF -07.50\r\n", "=-7.5 " },
        { "+1e3", "=1000 " },
        { "{\"a\":{\"b\":[null,2,{\"c\":3}]},\"d\":4}", "a.b.1=2 a.b.2.c=3 d=4 " },
        { "[5,[6]]", "0=5 1.0=6 " },
        { "{\"pm2.5\":1,\"pm2\":{\"5\":2},\"\\\\\":3}", "pm2\\.5=1 pm2.5=2 \\\\=3 " },
        { "{\"a\":\"5\",\"b\":true,\"c\":1e999}", "" },
    };
    static const char *const none[] = { "",    " ",   "21,5",  "21.5 C", "1.2.3", "0x10",
                                        "nan", "inf", "1e999", "\"5\"",  "-",     "{\"a\":1" };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_numbers(bytes_str(cases[i][0]), cases[i][1]);
    for (size_t i = 0; i < ARRAY_LEN(none); i++)
        assert_numbers(bytes_str(none[i]), "");
    assert_numbers(BYTES("21.5\0"), "=21.5 ");
    assert_numbers(BYTES("21\0005"), "");
}

static void count_number(void *count, struct bytes field, const struct history_figures *figures)
{
    assert_true(field.len <= HISTORY_MAX_FIELD_BYTES);
    *(uint64_t *)count += figures->count;
}

static uint64_t count_in(struct buf *payload)
{
    uint64_t count = 0;
    history_numbers(buf_bytes(payload), count_number, &count);
    buf_deinit(payload);
    return count;
}

static void limits_hold_exactly(void **state)
{
    (void)state;
    struct buf payload = { 0 };
    for (int i = 0; i <= HISTORY_MAX_NUMBERS; i++)
        buf_printf(&payload, "%c%d", i ? ',' : '[', i);
    buf_printf(&payload, "]");
    assert_int_equal(count_in(&payload), HISTORY_MAX_NUMBERS);
    for (int over = 0; over <= 1; over++) {
        buf_printf(&payload, "{\"%*s\":1}", HISTORY_MAX_FIELD_BYTES + over, "");
        assert_int_equal(count_in(&payload), !over);
        buf_printf(&payload, "[%*d]", HISTORY_MAX_PARSED_BYTES - 2 + over, 1);
        assert_int_equal(count_in(&payload), !over);
    }
}

static void the_mean_neither_overflows_nor_drifts(void **state)
{
    (void)state;
    static const double values[] = { DBL_MAX, 21.1 };
    for (size_t i = 0; i < ARRAY_LEN(values); i++) {
        struct history_figures all = { 0 };
        for (int n = 0; n < 1000; n++)
            history_figures_merge(&all,
                                  &(struct history_figures){ 1, values[i], values[i], values[i] });
        assert_true(all.count == 1000 && all.mean == values[i]);
    }
}

static void a_summary_reads_back_or_says_that_it_is_not_whole(void **state)
{
    (void)state;
    test_random_seed(6);
    for (int round = 0; round < 50; round++) {
        struct history_summary summary = { 0 };
        struct history_summary again = { 0 };
        struct buf encoded = { 0 };
        struct buf field = { 0 };
        uint32_t kinds = 1 + test_random_below(HISTORY_MAX_FIELDS * 3 / 2);
        uint64_t added = 1000;
        for (uint64_t i = 0; i < added; i++) {
            double value = test_random_below(2000) / 7.0 - 100;
            field.len = 0;
            buf_printf(&field, "%.0u", test_random_below(kinds));
            history_summary_add(&summary, buf_bytes(&field),
                                &(struct history_figures){ 1, value, value, value });
        }
        history_summary_encode(&summary, &encoded);
        bool whole = history_summary_decode(buf_bytes(&encoded), history_summary_add, &again);
        assert_true(bytes_equal(buf_bytes(&again.fields), buf_bytes(&summary.fields)));
        uint64_t count = 0;
        history_summary_each(&again, count_number, &count);
        assert_int_equal(whole, count == added);
        encoded.len--;
        assert_false(history_summary_decode(buf_bytes(&encoded), count_number, &count));
        history_summary_deinit(&summary);
        history_summary_deinit(&again);
        buf_deinit(&encoded);
        buf_deinit(&field);
    }
}

static void only_the_names_of_our_files_are_taken(void **state)
{
    (void)state;
    static const char *const others[] = { "",
                                          "1-60.db",
                                          "000001-0.db",
                                          "000001-60.db-wal",
                                          "000001/60.db",
                                          "000001-60.db/../x",
                                          "-00001-60.db",
                                          "000001-4294967296.db" };
    struct history_name name;
    assert_true(history_name_parse("1234567-60.db", &name));
    assert_true(name.serial == 1234567 && name.keep_s == 60);
    for (size_t i = 0; i < ARRAY_LEN(others); i++)
        assert_false(history_name_parse(others[i], &name));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(payloads_give_their_numbers),
        cmocka_unit_test(limits_hold_exactly),
        cmocka_unit_test(the_mean_neither_overflows_nor_drifts),
        cmocka_unit_test(a_summary_reads_back_or_says_that_it_is_not_whole),
        cmocka_unit_test(only_the_names_of_our_files_are_taken),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
