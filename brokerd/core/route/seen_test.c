#include "brokerd/core/route/seen.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { MIB = 1 << 20 };
enum { COUNT = 600000, STRIDE = 97 }; /* more than the newer set takes */

static bool has(struct bk_seen *seen, unsigned number, const char *topic)
{
    char path[] = "0000000000000000,0123456789abcdef";
    for (size_t at = 15; number; number /= 16)
        path[at--] = "0123456789abcdef"[number % 16];
    return bk_seen_has(seen,
                       &(struct bk_content){ .topic = bytes_str(topic), .path = bytes_str(path) });
}

static void only_what_was_added_has_been_seen(void **state)
{
    (void)state;
    struct bk_seen seen = { 0 };
    struct bk_base base = { .budget.seen = 32 * MIB };
    for (unsigned i = 0; i < COUNT; i++) {
        assert_false(has(&seen, i, "t"));
        bk_seen_add(&seen, &base, 0);
        if (i % STRIDE == 0)
            assert_true(has(&seen, i, "t"));
    }
    for (unsigned i = 0; i < COUNT; i += STRIDE) {
        assert_true(has(&seen, i, "t"));
        assert_false(has(&seen, i, "u"));
        assert_false(has(&seen, i, "u"));
    }
    bk_seen_deinit(&seen);
}

static uint64_t share_of(uint64_t memory)
{
    struct bk_budget budget = { 0 };
    bk_budget_divide(&budget, &(struct broker_settings){ .max_memory_bytes = memory }, NULL, 0);
    return budget.seen;
}

static void the_oldest_are_forgotten_to_stay_within_the_share(void **state)
{
    (void)state;
    enum { ADDED = 200000, KEPT = 65000 };
    assert_int_equal(share_of(0), 32 * MIB);
    assert_int_equal(share_of(152 * MIB), 8 * MIB);
    struct bk_seen seen = { 0 };
    struct bk_base base = { .budget.seen = share_of(48 * MIB) };
    for (unsigned i = 0; i < ADDED; i++) {
        assert_false(has(&seen, i, "t"));
        bk_seen_add(&seen, &base, 0);
    }
    assert_int_equal((seen.newer.size + seen.older.size) * sizeof *seen.newer.slots, 4 * MIB);
    for (unsigned i = 0; i < KEPT; i += STRIDE) {
        assert_false(has(&seen, i, "t"));
        assert_true(has(&seen, ADDED - 1 - i, "t"));
    }
    bk_seen_deinit(&seen);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_what_was_added_has_been_seen),
        cmocka_unit_test(the_oldest_are_forgotten_to_stay_within_the_share),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
