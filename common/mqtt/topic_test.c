#include "common/mqtt/topic.h"

#include <regex.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "common/base/buf.h"
#include "common/base/mem.h"
#include "common/testing/test_random.h"

static bool regex_matches(const char *expression, const char *text)
{
    regex_t regex;
    assert_int_equal(regcomp(&regex, expression, REG_EXTENDED | REG_NOSUB), 0);
    bool matches = regexec(&regex, text, 0, NULL, 0) == 0;
    regfree(&regex);
    return matches;
}

/* The model: a filter translated into a regular expression. */
static bool model_matches(const char *filter, const char *name)
{
    if (name[0] == '$' && strchr("+#", filter[0]))
        return false;
    struct buf expression = { 0 };
    buf_printf(&expression, "^");
    for (const char *at = filter; *at; at++) {
        if (strcmp(at, "/#") == 0) {
            buf_printf(&expression, "(/.*)?");
            break;
        }
        if (*at == '#' || *at == '+')
            buf_printf(&expression, "%s", *at == '#' ? ".*" : "[^/]*");
        else
            buf_printf(&expression, "[%c]", *at);
    }
    buf_printf(&expression, "$");
    bool matches = regex_matches((const char *)expression.ptr, name);
    buf_deinit(&expression);
    return matches;
}

static void random_text(char out[8], const char *alphabet)
{
    size_t len = test_random_below(7);
    for (size_t i = 0; i < len; i++)
        out[i] = alphabet[test_random_below(strlen(alphabet))];
    out[len] = 0;
}

static void validity_and_matching_agree_with_regular_expressions(void **state)
{
    (void)state;
    test_random_seed(1);
    size_t matched = 0;
    for (int round = 0; round < 10000; round++) {
        char filter[8];
        char name[8];
        random_text(filter, "a$///+++#");
        random_text(name, "aab$///");
        bool valid = filter[0] && regex_matches("^(([^/+#]*|[+])/)*([^/+#]*|[+#])$", filter);
        assert_int_equal(topic_filter_valid(bytes_str(filter)), valid);
        assert_int_equal(topic_name_valid(bytes_str(filter)), filter[0] && !strpbrk(filter, "+#"));
        if (!valid || !name[0])
            continue;
        bool expected = model_matches(filter, name);
        if (topic_matches(bytes_str(filter), bytes_str(name)) != expected)
            fail_msg("filter %s, name %s: expected %d", filter, name, expected);
        matched += expected;
    }
    assert_true(matched > 300);
}

static void length_is_limited(void **state)
{
    (void)state;
    char *text = mem_alloc(TOPIC_MAX_LEN + 1);
    memset(text, '/', TOPIC_MAX_LEN + 1);
    assert_true(topic_name_valid(bytes_of(text, TOPIC_MAX_LEN)));
    assert_true(topic_filter_valid(bytes_of(text, TOPIC_MAX_LEN)));
    assert_false(topic_name_valid(bytes_of(text, TOPIC_MAX_LEN + 1)));
    assert_false(topic_filter_valid(bytes_of(text, TOPIC_MAX_LEN + 1)));
    assert_int_equal(topic_level_count(bytes_of(text, TOPIC_MAX_LEN)), TOPIC_MAX_LEN + 1);
    free(text);
}

static void shared_subscriptions_are_split(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        const char *group; /* NULL if invalid */
        const char *filter;
    } cases[] = {
        { "$share/g/a/#", "g", "a/#" }, { "$share/g//", "g", "/" },  { "a/b", "", "a/b" },
        { "$share", "", "$share" },     { "$share/", NULL, NULL },   { "$share/g", NULL, NULL },
        { "$share/g/", NULL, NULL },    { "$share//a", NULL, NULL }, { "$share/+/a", NULL, NULL },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct bytes group;
        struct bytes filter;
        bool valid = topic_split_share(bytes_str(cases[i].text), &group, &filter);
        assert_int_equal(valid, cases[i].group != NULL);
        assert_true(!valid || (bytes_equal(group, bytes_str(cases[i].group)) &&
                               bytes_equal(filter, bytes_str(cases[i].filter))));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(validity_and_matching_agree_with_regular_expressions),
        cmocka_unit_test(length_is_limited),
        cmocka_unit_test(shared_subscriptions_are_split),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
