#include "brokerd/bridge/mapping.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "common/base/mem.h"
#include "common/mqtt/topic.h"
#include "common/testing/test_random.h"

static void topics_cross_by_the_first_matching_rule(void **state)
{
    (void)state;
    struct bridge_rule items[] = {
        { "up/#", BRIDGE_OUT, 1, "", "site/" },  { "#", BRIDGE_IN, 1, "cloud/", "down/" },
        { "+/t", BRIDGE_BOTH, 1, "", "" },       { "#", BRIDGE_IN, 1, "", "all/" },
        { "$SYS/#", BRIDGE_OUT, 0, "", "sys/" },
    };
    static const struct {
        enum bk_end from;
        const char *topic;
        const char *renamed;
    } cases[] = {
        { BK_END_LOCAL, "up/t", "site/up/t" },
        { BK_END_LOCAL, "up", "site/up" },
        { BK_END_REMOTE, "site/up/x", NULL },
        { BK_END_REMOTE, "down/a/b", "cloud/a/b" },
        { BK_END_REMOTE, "down", NULL },
        { BK_END_LOCAL, "cloud/a", NULL },
        { BK_END_LOCAL, "a/t", "a/t" },
        { BK_END_REMOTE, "a/t", "a/t" },
        { BK_END_REMOTE, "all/x", "x" },
        { BK_END_REMOTE, "all/", NULL },
        { BK_END_REMOTE, "all/$delayed/5/x", NULL },
        { BK_END_LOCAL, "$SYS/x", "sys/$SYS/x" },
    };
    struct bk_mapping mapping;
    bk_mapping_init(&mapping, &(struct bridge_rules){ items, ARRAY_LEN(items) });
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct bytes topic = bytes_str(cases[i].topic);
        bool crosses = bk_mapping_cross(&mapping, cases[i].from, &topic);
        assert_int_equal(crosses, cases[i].renamed != NULL);
        assert_true(!crosses || bytes_equal(topic, bytes_str(cases[i].renamed)));
    }
    bk_mapping_deinit(&mapping);
}

static void a_covered_filter_gives_way_and_leaves_its_qos(void **state)
{
    (void)state;
    struct bridge_rule items[] = {
        { "a/b", BRIDGE_IN, 2, "", "" },
        { "a/#", BRIDGE_IN, 0, "", "" },
        { "a/+", BRIDGE_IN, 1, "", "" },
    };
    struct bk_mapping mapping;
    bk_mapping_init(&mapping, &(struct bridge_rules){ items, ARRAY_LEN(items) });
    assert_int_equal(mapping.filter_count[BK_END_LOCAL], 0);
    assert_int_equal(mapping.filter_count[BK_END_REMOTE], 1);
    assert_true(bk_mapping_subscribes(&mapping, BK_END_REMOTE, BYTES("a/#")));
    assert_int_equal(mapping.filters[BK_END_REMOTE][0].qos, 2);
    bk_mapping_deinit(&mapping);
}

/* Up to three levels, drawn from the first kinds of these. */
static char *random_topic(size_t kinds)
{
    static const char *const levels[] = { "a", "b", "$s", "+", "#" };
    struct buf text = { 0 };
    for (size_t left = 1 + test_random_below(3); left; left--) {
        const char *level = levels[test_random_below(kinds)];
        buf_printf(&text, "%s%s", text.len ? "/" : "", level);
        if (*level == '#')
            break;
    }
    return (char *)text.ptr;
}

static void the_subscriptions_hear_just_what_the_rules_match(void **state)
{
    (void)state;
    test_random_seed(1);
    for (int round = 0; round < 2000; round++) {
        struct bridge_rule items[4];
        for (size_t i = 0; i < ARRAY_LEN(items); i++)
            items[i] = (struct bridge_rule){ random_topic(5), BRIDGE_IN, 0, "", "" };
        struct bk_mapping mapping;
        bk_mapping_init(&mapping, &(struct bridge_rules){ items, ARRAY_LEN(items) });
        for (int probe = 0; probe < 20; probe++) {
            char *name = random_topic(3);
            bool matched = false;
            for (size_t i = 0; i < ARRAY_LEN(items); i++)
                matched |= topic_matches(bytes_str(items[i].filter), bytes_str(name));
            assert_int_equal(bk_mapping_hears(&mapping, BK_END_REMOTE, bytes_str(name)), matched);
            free(name);
        }
        bk_mapping_deinit(&mapping);
        for (size_t i = 0; i < ARRAY_LEN(items); i++)
            free(items[i].filter);
    }
}

static void a_topic_that_crosses_both_ways_is_foreseen_and_traced_back(void **state)
{
    (void)state;
    test_random_seed(2);
    for (int round = 0; round < 2000; round++) {
        struct bridge_rule items[] = { { random_topic(5), BRIDGE_OUT, 0, "l/", "r/" },
                                       { random_topic(5), BRIDGE_IN, 0, "l/", "r/" } };
        struct bk_mapping mapping;
        bk_mapping_init(&mapping, &(struct bridge_rules){ items, ARRAY_LEN(items) });
        for (int probe = 0; probe < 20; probe++) {
            char *name = random_topic(3);
            char *remote = mem_printf("r/%s", name);
            struct bytes local = bytes_str(remote);
            struct bytes origin;
            const struct bk_mapping_rule *rule = bk_mapping_cross(&mapping, BK_END_REMOTE, &local);
            if (rule) {
                assert_true(bk_mapping_origin(&mapping, rule, local, &origin));
                assert_true(bytes_equal(origin, bytes_str(remote)));
                assert_true(mapping.overlaps || !bk_mapping_returns(&mapping, local, origin));
            }
            free(remote);
            free(name);
        }
        bk_mapping_deinit(&mapping);
        for (size_t i = 0; i < ARRAY_LEN(items); i++)
            free(items[i].filter);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(topics_cross_by_the_first_matching_rule),
        cmocka_unit_test(a_covered_filter_gives_way_and_leaves_its_qos),
        cmocka_unit_test(the_subscriptions_hear_just_what_the_rules_match),
        cmocka_unit_test(a_topic_that_crosses_both_ways_is_foreseen_and_traced_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
