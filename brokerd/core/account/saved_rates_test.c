#include "brokerd/core/account/saved_rates.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

static struct bk_owner_key key_of(uint64_t owner)
{
    return (struct bk_owner_key){ owner, BYTES("name") };
}

static void keep(struct bk_saved_rates *saved, uint64_t owner, double full_ms, int64_t now_ms)
{
    struct bk_rates *rates = NULL;
    bk_rates_for(&rates, 1, 100)->limits[99] = full_ms;
    bk_saved_rates_keep(saved, key_of(owner), rates, now_ms);
}

static bool has(struct bk_saved_rates *saved, uint64_t owner)
{
    struct bk_rates *rates = bk_saved_rates_take(saved, key_of(owner));
    bool found = rates != NULL;
    free(rates);
    return found;
}

static void buckets_are_kept_until_they_are_full(void **state)
{
    (void)state;
    struct bk_saved_rates saved = { .most_bytes = 2 << 20 };
    keep(&saved, 1, 100, 0);
    keep(&saved, 2, 100.5, 0);
    keep(&saved, 3, 50, 100);
    assert_false(has(&saved, 1));
    assert_true(has(&saved, 2));
    assert_false(has(&saved, 3));
    assert_int_equal(saved.bytes, 0);
    bk_saved_rates_clear(&saved);
}

static void crowd_pushes_out_those_that_are_full_soonest(void **state)
{
    (void)state;
    struct bk_saved_rates saved = { .most_bytes = 2 << 20 };
    for (uint64_t owner = 1; owner <= 30000; owner++)
        keep(&saved, owner, (double)owner, 0);
    assert_in_range(saved.bytes, (2 << 20) - 1024, 2 << 20);
    assert_false(has(&saved, 1));
    assert_true(has(&saved, 30000));
    bk_saved_rates_clear(&saved);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(buckets_are_kept_until_they_are_full),
        cmocka_unit_test(crowd_pushes_out_those_that_are_full_soonest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
