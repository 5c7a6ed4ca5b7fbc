/* The ledger and the histogram against plain models. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "common/base/mem.h"
#include "tests/bench/src/histogram.h"
#include "tests/bench/src/ledger.h"

#include <cmocka.h>

static void the_ledger_agrees_with_a_bitmap(void **state)
{
    (void)state;
    enum { NUMBERS = 4096 };
    for (uint32_t spread = 1; spread <= 512; spread *= 2) {
        bool seen[NUMBERS] = { 0 };
        struct ledger ledger = { 0 };
        for (uint32_t i = 0; i < 2 * (NUMBERS - spread); i++) {
            uint32_t number = i / 2 + (i * i * 2654435761U >> 16) % spread;
            assert_int_equal(ledger_enter(&ledger, number), !seen[number]);
            seen[number] = true;
        }
        for (uint32_t number = 0; number < NUMBERS; number++)
            assert_int_equal(ledger_enter(&ledger, number), !seen[number]);
        assert_int_equal(ledger.gap_count, 0);
        ledger_deinit(&ledger);
    }
}

static void quantiles_are_within_a_percent_and_never_low(void **state)
{
    (void)state;
    for (uint64_t step = 1; step < UINT64_MAX / 3000; step *= 3) {
        struct histogram *histogram = mem_zalloc(sizeof *histogram);
        assert_int_equal(histogram_quantile(histogram, 0.5), 0);
        for (uint64_t i = 1; i <= 1024; i++)
            histogram_add(histogram, i * step);
        for (uint64_t rank = 1; rank <= 1024; rank += 31)
            assert_in_range(histogram_quantile(histogram, (double)rank / 1024), rank * step,
                            rank * step + rank * step / 100);
        assert_int_equal(histogram_quantile(histogram, 1), 1024 * step);
        free(histogram);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_ledger_agrees_with_a_bitmap),
        cmocka_unit_test(quantiles_are_within_a_percent_and_never_low),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
