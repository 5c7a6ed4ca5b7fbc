#include "brokerd/rules/template.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#include "common/base/mem.h"
#include "common/testing/test_random.h"

static struct bytes pick(const char *const *choices, size_t count)
{
    return bytes_str(choices[test_random_below(count)]);
}

static void a_pattern_may_yield_all_that_it_expands_to(void **state)
{
    (void)state;
    static const char *const pieces[] = { "a", "b", "/", "$1", "$2", "%u", "%c", "$", "%" };
    static const char *const values[] = { "a", "b", "ab", "aba", "", "a/b" };
    const size_t names = 4; /* the first of the values */
    test_random_seed(1);
    for (int round = 0; round < 20000; round++) {
        struct buf pattern = { 0 };
        struct buf topic = { 0 };
        for (size_t left = 1 + test_random_below(6); left; left--)
            buf_append(&pattern, pick(pieces, ARRAY_LEN(pieces)));
        struct bytes groups[BK_TEMPLATE_GROUPS];
        for (size_t i = 0; i < BK_TEMPLATE_GROUPS; i++)
            groups[i] = pick(values, ARRAY_LEN(values));
        struct acl_subject who = { .username = pick(values, names),
                                   .client_id = pick(values, names) };
        assert_int_equal(bk_template_expand(buf_bytes(&pattern), &who, groups, &topic),
                         BK_EXPANSION_DONE);
        assert_true(bk_template_may_yield(buf_bytes(&pattern), buf_bytes(&topic)));
        buf_deinit(&pattern);
        buf_deinit(&topic);
    }
}

static void but_nothing_that_starts_or_ends_otherwise(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "hall", "hall/door" }, { "hall", "hal" },     { "hall", "wall" },
        { "site/$1", "lamp" },   { "site/$1", "site" }, { "$1/state", "a/set" },
        { "a/%c/b", "a/b" },     { "$$1", "a" },        { "%%u", "a" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_false(bk_template_may_yield(bytes_str(cases[i][0]), bytes_str(cases[i][1])));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pattern_may_yield_all_that_it_expands_to),
        cmocka_unit_test(but_nothing_that_starts_or_ends_otherwise),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
