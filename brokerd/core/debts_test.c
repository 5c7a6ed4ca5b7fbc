#include "brokerd/core/debts.h"

#include "brokerd/core/test_rig.h"

static void keep(struct bk_debts *debts, uint64_t owner, double full_ms, int64_t now_ms)
{
    struct bk_rates *rates = NULL;
    bk_rates_for(&rates, 1, 100)->limits[99] = full_ms;
    bk_debts_keep(debts, owner, rates, now_ms);
}

static bool owes(struct bk_debts *debts, uint64_t owner)
{
    struct bk_rates *rates = bk_debts_take(debts, owner);
    bool found = rates != NULL;
    free(rates);
    return found;
}

static void debt_is_kept_until_it_is_paid(void **state)
{
    (void)state;
    struct bk_debts debts = { 0 };
    keep(&debts, 1, 100, 0);
    keep(&debts, 2, 100.5, 0);
    keep(&debts, 3, 50, 100);
    assert_false(owes(&debts, 1));
    assert_true(owes(&debts, 2));
    assert_false(owes(&debts, 3));
    assert_int_equal(debts.bytes, 0);
    bk_debts_clear(&debts);
}

static void crowd_pushes_out_the_smallest_debts(void **state)
{
    (void)state;
    struct bk_debts debts = { 0 };
    for (uint64_t owner = 1; owner <= 30000; owner++)
        keep(&debts, owner, (double)owner, 0);
    assert_in_range(debts.bytes, 15 << 20, 16 << 20);
    assert_false(owes(&debts, 1));
    assert_true(owes(&debts, 30000));
    bk_debts_clear(&debts);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(debt_is_kept_until_it_is_paid),
        cmocka_unit_test(crowd_pushes_out_the_smallest_debts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
