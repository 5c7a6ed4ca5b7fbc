#include "common/access/acl.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#include "common/access/acl_check.h"
#include "common/access/acl_json.h"
#include "common/access/acl_reach.h"
#include "common/access/groups.h"
#include "common/access/rights_json.h"
#include "common/base/mem.h"
#include "common/mqtt/topic.h"
#include "common/testing/test_random.h"
#include "common/text/jsonx.h"

enum { BOTH = ACL_READ | ACL_WRITE, TEXT_MAX = 64, MAX_RULES = 40, FEW_RULES = 5, MAX_DEPTH = 3 };

#define PICK(array) ((array)[test_random_below(ARRAY_LEN(array))])

static struct acl_rule rule_of(const char *filter, bool allow)
{
    return (struct acl_rule){ bytes_str(filter), BOTH, allow, ACL_ANY_QOS, ACL_ANY_RETAIN, false };
}

static struct acl *list_of(const struct acl_rule *rules, size_t count)
{
    struct acl *acl = NULL;
    struct fault fault;
    assert_true(acl_new(rules, count, &acl, &fault));
    return acl;
}

static bool allows(const struct acl_subject *subject, enum acl_access access, const char *topic)
{
    return acl_check(subject, &(struct acl_request){ access, bytes_str(topic), 0, false }).allowed;
}

/* A random client and its rules. */
struct world {
    char filters[MAX_RULES][TEXT_MAX];
    struct acl_rule rules[MAX_RULES];
    size_t count;
    struct acl *own;
    struct acl *shared;
    struct group group;
    struct group_table groups;
    struct rights *rights;
    struct bytes tenant;
    struct acl_subject subject;
};

static void random_filter(char out[TEXT_MAX], bool placeholders)
{
    static const char *const levels[] = { "a",  "b",  "",    "+",   "+",    "#",    "$S",
                                          "$u", "$c", "a$u", "$$S", "${t}", "a${T}" };
    do {
        size_t len = 0;
        for (int depth = (int)test_random_below(MAX_DEPTH); depth >= 0; depth--) {
            const char *level = levels[test_random_below(placeholders ? 13 : 7)];
            len += (size_t)snprintf(out + len, TEXT_MAX - len, "%s%s", level, depth ? "/" : "");
        }
    } while (!topic_filter_valid(bytes_str(out)));
}

static void world_init(struct world *w, size_t most_rules)
{
    static const char *const names[] = { "a", "a", "b", "", "a/b", "+", "#", "$S" };
    w->count = test_random_below(most_rules + 1);
    for (size_t i = 0; i < w->count; i++) {
        random_filter(w->filters[i], true);
        w->rules[i] = rule_of(w->filters[i], test_random_below(3) != 0);
        w->rules[i].access = (uint8_t)(1 + test_random_below(3));
    }
    size_t own = test_random_below(w->count + 1);
    w->own = list_of(w->rules, own);
    size_t in_group = test_random_below(w->count - own + 1);
    static char name[] = "g";
    w->group = (struct group){ .name = name, .acl = list_of(w->rules + own, in_group) };
    w->shared = list_of(w->rules + own + in_group, w->count - own - in_group);
    group_table_init(&w->groups, &(struct groups){ &w->group, 1 });
    w->tenant = bytes_str(PICK(names));
    w->rights = rights_new(&(struct rights_parts){ .groups = { BYTES("unknown"), BYTES("g") },
                                                   .group_count = 2,
                                                   .attributes = { { BYTES("t"), w->tenant } },
                                                   .attribute_count = w->tenant.len > 0,
                                                   .skips_unknown_groups = true });
    w->subject = (struct acl_subject){
        .own = w->own, .shared = w->shared, .rights = w->rights, .groups = &w->groups
    };
    w->subject.username = bytes_str(PICK(names));
    w->subject.client_id = bytes_str(PICK(names));
}

static void world_deinit(struct world *w)
{
    acl_unref(w->own);
    acl_unref(w->group.acl);
    acl_unref(w->shared);
    group_table_deinit(&w->groups);
    rights_unref(w->rights);
}

/* The model substitutes as text, level by level. False if the client skips the rule. */
static bool model_expand(const struct world *w, const struct acl_rule *rule, struct buf *out,
                         bool *everything)
{
    bool cut = false;
    struct bytes rest = rule->filter;
    for (struct bytes level; topic_next_level(&rest, &level);) {
        size_t start = out->len;
        bool unsafe = false;
        for (size_t i = 0; i < level.len; i++) {
            uint8_t letter = level.ptr[i] == '$' ? level.ptr[i + 1] : 0;
            struct bytes value = bytes_of(level.ptr + i, 1);
            i += letter && letter != 'S';
            if (letter == 'u' || letter == 'c' || letter == '{') {
                value = letter == 'u' ? w->subject.username : w->subject.client_id;
                if (letter == '{') {
                    i += strlen("t}");
                    value = w->tenant.len ? w->tenant : BYTES("$/"); /* the worst it could be */
                }
                if (!value.len)
                    return false;
                unsafe |= bytes_has(value, '/') || topic_has_wildcard(value) ||
                          (!out->len && value.ptr[0] == '$');
            }
            if (!cut)
                buf_append(out, value);
        }
        if (unsafe && !cut) {
            *everything = start == 0 && out->ptr[0] == '$';
            out->len = start;
            buf_append(out, BYTES("#"));
            cut = true;
        }
        if (rest.ptr && !cut)
            buf_append(out, BYTES("/"));
    }
    return !cut || !rule->allow;
}

static bool model_allows(const struct world *w, enum acl_access access, const char *topic)
{
    for (size_t i = 0; i < w->count; i++) {
        struct buf filter = { 0 };
        bool everything = false;
        bool matches = (w->rules[i].access & access) &&
                       model_expand(w, &w->rules[i], &filter, &everything) &&
                       (everything || topic_matches(buf_bytes(&filter), bytes_str(topic)));
        buf_deinit(&filter);
        if (matches)
            return w->rules[i].allow;
    }
    return false;
}

/* Topics over every level that a rule can spell and one that none can, up to one level deeper than
 * any rule. False past the last. */
static bool nth_topic(size_t n, char out[TEXT_MAX])
{
    static const char *const levels[] = { "a", "b", "", "$S", "aa", "ab", "a$S", "other" };
    size_t len = 0;
    size_t depth = 0;
    for (n++; n; n = (n - 1) / ARRAY_LEN(levels)) {
        const char *level = levels[(n - 1) % ARRAY_LEN(levels)];
        if (depth++)
            out[len++] = '/';
        len = (size_t)((char *)bytes_put((uint8_t *)out + len, bytes_str(level)) - out);
    }
    out[len] = 0;
    return depth <= MAX_DEPTH + 1;
}

static void checks_agree_with_the_model(void **state)
{
    (void)state;
    size_t allowed = 0;
    test_random_seed(1);
    for (unsigned round = 0; round < 2000; round++) {
        struct world w;
        world_init(&w, round % 2 ? FEW_RULES : MAX_RULES);
        for (int i = 0; i < 40; i++) {
            char topic[TEXT_MAX];
            nth_topic(test_random_below(i % 2 ? 72 : 4680), topic);
            enum acl_access access = test_random_below(2) ? ACL_READ : ACL_WRITE;
            bool expected = topic[0] && model_allows(&w, access, topic);
            if (allows(&w.subject, access, topic) != expected)
                fail_msg("round %u, topic %s: expected %d", round, topic, expected);
            allowed += expected;
        }
        world_deinit(&w);
    }
    assert_true(allowed > 4000);
}

static enum acl_reach reach_by_trying_all(const struct acl_subject *subject, const char *filter)
{
    bool seen[2] = { false, false };
    char topic[TEXT_MAX];
    for (size_t n = 0; nth_topic(n, topic) && !(seen[0] && seen[1]); n++) {
        if (topic[0] && topic_matches(bytes_str(filter), bytes_str(topic)))
            seen[allows(subject, ACL_READ, topic)] = true;
    }
    if (!seen[true])
        return ACL_REACH_NONE;
    return seen[false] ? ACL_REACH_PART : ACL_REACH_ALL;
}

static void reach_agrees_with_trying_every_topic(void **state)
{
    (void)state;
    size_t outcomes[3] = { 0 };
    test_random_seed(2);
    for (unsigned round = 0; round < 3500; round++) {
        struct world w;
        char filter[TEXT_MAX];
        world_init(&w, FEW_RULES);
        random_filter(filter, false);
        enum acl_reach expected = reach_by_trying_all(&w.subject, filter);
        if (acl_reach(&w.subject, bytes_str(filter), 0) != expected)
            fail_msg("round %u, filter %s: expected %d", round, filter, expected);
        outcomes[expected]++;
        world_deinit(&w);
    }
    for (size_t i = 0; i < ARRAY_LEN(outcomes); i++)
        assert_true(outcomes[i] > 150);
}

static void several_rules_can_cover_a_filter_together(void **state)
{
    (void)state;
    for (int allow = 0; allow <= 1; allow++) {
        const struct acl_rule rules[] = { rule_of("a", allow), rule_of("a/+", allow),
                                          rule_of("a/+/+/#", allow), rule_of("#", !allow) };
        struct acl *acl = list_of(rules, ARRAY_LEN(rules));
        assert_int_equal(acl_reach(&(struct acl_subject){ .own = acl }, BYTES("a/#"), 0),
                         allow ? ACL_REACH_ALL : ACL_REACH_NONE);
        acl_unref(acl);
    }
}

static void the_rule_behind_a_subscription_is_named(void **state)
{
    (void)state;
    const struct acl_rule rules[] = { rule_of("a/secret/#", false), rule_of("a/+/#", true) };
    struct acl *acl = list_of(rules, ARRAY_LEN(rules));
    const struct acl_subject subject = { .shared = acl };
    struct acl_verdict verdict = acl_reach_verdict(&subject, BYTES("#"), 0);
    assert_true(verdict.allowed && verdict.list == acl && verdict.index == 1);
    verdict = acl_reach_verdict(&subject, BYTES("+/secret"), 0);
    assert_true(!verdict.allowed && verdict.list == acl && verdict.index == 0);
    verdict = acl_reach_verdict(&subject, BYTES("b/#"), 0);
    assert_true(!verdict.allowed && !verdict.list);
    acl_unref(acl);
}

static void the_longest_filter_gets_an_exact_answer(void **state)
{
    (void)state;
    struct buf filter = { 0 };
    while (filter.len < TOPIC_MAX_LEN - 2)
        buf_append(&filter, BYTES("+/"));
    buf_append(&filter, BYTES("#"));
    const struct acl_rule rules[] = { rule_of("a/b", true), rule_of("b/#", true) };
    for (size_t count = 1; count <= 2; count++) {
        struct acl *acl = list_of(rules, count);
        assert_int_equal(acl_reach(&(struct acl_subject){ .own = acl }, buf_bytes(&filter), 0),
                         count == 1 ? ACL_REACH_NONE : ACL_REACH_PART);
        acl_unref(acl);
    }
    buf_deinit(&filter);
}

/* Every allow is shadowed, but showing so takes a quadratic search. */
static void a_search_that_runs_too_long_falls_back_to_checking_deliveries(void **state)
{
    (void)state;
    static char filters[ACL_MAX_RULES / 2][TEXT_MAX];
    static struct acl_rule rules[ACL_MAX_RULES];
    for (size_t i = 0; i < ACL_MAX_RULES / 2; i++) {
        assert_true(snprintf(filters[i], TEXT_MAX, "%zu/#", i) > 0);
        rules[i] = rule_of(filters[i], false);
        rules[i + ACL_MAX_RULES / 2] = rule_of(filters[i], true);
    }
    struct acl *acl = list_of(rules, ACL_MAX_RULES);
    assert_int_equal(acl_reach(&(struct acl_subject){ .own = acl }, BYTES("#"), 0), ACL_REACH_PART);
    assert_int_equal(acl_reach(&(struct acl_subject){ .own = acl }, BYTES("7/#"), 0),
                     ACL_REACH_NONE);
    acl_unref(acl);
}

static void exact_rules_name_one_subscription(void **state)
{
    (void)state;
    struct acl_rule rules[] = { rule_of("#", false), rule_of("t/+", true), rule_of("$u", true),
                                rule_of("open/#", true) };
    rules[0].exact = rules[1].exact = rules[2].exact = true;
    struct acl *acl = list_of(rules, ARRAY_LEN(rules));
    struct acl_subject subject = { .own = acl, .username = BYTES("dev") };
    assert_int_equal(acl_reach(&subject, BYTES("#"), 0), ACL_REACH_NONE);
    assert_int_equal(acl_reach(&subject, BYTES("open/#"), 0), ACL_REACH_ALL);
    assert_int_equal(acl_reach(&subject, BYTES("t/+"), 0), ACL_REACH_ALL);
    assert_int_equal(acl_reach(&subject, BYTES("t/1"), 0), ACL_REACH_NONE);
    assert_true(allows(&subject, ACL_READ, "t/1"));
    assert_false(allows(&subject, ACL_WRITE, "t/1"));
    assert_true(allows(&subject, ACL_WRITE, "$u"));
    assert_false(allows(&subject, ACL_WRITE, "dev"));
    acl_unref(acl);
}

static void narrowed_rules_apply_in_part_and_survive_storage(void **state)
{
    (void)state;
    struct acl_rule rules[] = { rule_of("a", true), rule_of("b/#", true) };
    rules[0].qos_set = 1 << 1;
    rules[0].retain_set = 1 << 0;
    rules[1].exact = true;
    struct acl *acl = list_of(rules, ARRAY_LEN(rules));
    struct acl_subject subject = { .own = acl };
    for (uint8_t qos = 0; qos <= 2; qos++) {
        struct acl_request request = { ACL_WRITE, BYTES("a"), qos, false };
        assert_int_equal(acl_check(&subject, &request).allowed, qos == 1);
        request.retain = true;
        assert_false(acl_check(&subject, &request).allowed);
        request.access = ACL_READ;
        assert_int_equal(acl_check(&subject, &request).allowed, qos == 1);
        assert_int_equal(acl_reach(&subject, BYTES("a"), qos) == ACL_REACH_ALL, qos == 1);
    }

    struct acl *lists[] = { acl, NULL, acl_superuser() };
    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        struct rights *rights = rights_of_acl(lists[i]);
        struct rights *copy = NULL;
        char *text = rights_serialize(rights);
        assert_true(rights_deserialize(bytes_str(text), &copy));
        assert_ptr_equal(rights_acl(copy), lists[i]);
        free(text);
        rights_unref(copy);
        rights_unref(rights);
        acl_unref(lists[i]);
    }
}

static void only_a_superuser_reaches_dollar_topics_by_wildcard(void **state)
{
    (void)state;
    struct acl_rule everything = rule_of("#", true);
    struct acl *lists[] = { list_of(&everything, 1), acl_superuser() };
    assert_ptr_not_equal(lists[0], lists[1]);
    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        struct acl_subject subject = { .own = lists[i] };
        assert_int_equal(allows(&subject, ACL_READ, "$SYS/x"), i == 1);
        assert_int_equal(acl_reach(&subject, BYTES("$SYS/#"), 0),
                         i == 1 ? ACL_REACH_ALL : ACL_REACH_NONE);
        acl_unref(lists[i]);
    }
}

static void a_missing_group_ends_the_rules(void **state)
{
    (void)state;
    const struct acl_rule rules[] = { rule_of("own", true), rule_of("#", true) };
    struct rights *rights =
        rights_new(&(struct rights_parts){ .groups = { BYTES("gone") }, .group_count = 1 });
    struct acl *own = list_of(rules, 1);
    struct acl *shared = list_of(rules + 1, 1);
    const struct acl_subject subject = { .own = own, .shared = shared, .rights = rights };
    assert_true(allows(&subject, ACL_READ, "own"));
    assert_false(allows(&subject, ACL_READ, "other"));
    assert_int_equal(acl_reach(&subject, BYTES("#"), 0), ACL_REACH_PART);
    assert_false(acl_join(&subject, BYTES("$share/g/own"), 0).allowed);
    acl_unref(own);
    acl_unref(shared);
    rights_unref(rights);
}

static void only_rules_that_name_share_say_who_may_join(void **state)
{
    (void)state;
    const struct acl_rule rules[] = { rule_of("#", false), rule_of("$share/$u/jobs/#", true),
                                      rule_of("$share/open/secret", false),
                                      rule_of("$share/open/#", true),
                                      rule_of("$share/+/jobs/#", false) };
    static const struct {
        const char *text;
        bool allowed;
    } cases[] = {
        { "$share/me/jobs/#", true },   { "$share/me/jobs/+/x", true },
        { "$share/you/jobs/1", false }, { "$share/you/#", false },
        { "$share/you/other", true },   { "$share/open/jobs/#", true },
        { "$share/open/+", false },
    };
    struct acl *acl = list_of(rules, ARRAY_LEN(rules));
    struct acl *superuser = acl_superuser();
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct acl_subject subject = { .shared = acl, .username = BYTES("me") };
        assert_int_equal(acl_join(&subject, bytes_str(cases[i].text), 0).allowed, cases[i].allowed);
        subject.own = superuser;
        assert_true(acl_join(&subject, bytes_str(cases[i].text), 0).allowed);
    }
    acl_unref(superuser);
    acl_unref(acl);
}

static void rules_stored_by_version_1_name_no_attribute(void **state)
{
    (void)state;
    struct rights *rights = NULL;
    assert_true(rights_deserialize(
        BYTES("[{\"filter\":\"${a}/$${/${\",\"access\":\"read\",\"allow\":true}]"), &rights));
    assert_true(allows(&(struct acl_subject){ .own = rights_acl(rights) }, ACL_READ, "${a}/${/${"));
    rights_unref(rights);
    assert_true(rights_deserialize(BYTES("superuser"), &rights));
    assert_true(acl_is_superuser(rights_acl(rights)));
    rights_unref(rights);
}

static void faults_name_the_place(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "[1]", "[0]: " },
        { "[{\"access\":\"read\",\"allow\":true}]", "[0].filter: " },
        { "[{\"filter\":\"a#\",\"access\":\"read\",\"allow\":true}]", "[0].filter: " },
        { "[{\"filter\":\"${t/x\",\"access\":\"read\",\"allow\":false}]", "[0].filter: " },
        { "[{\"filter\":\"${a/b}\",\"access\":\"read\",\"allow\":false}]", "[0].filter: " },
        { "[{\"filter\":\"${clientid}\",\"access\":\"read\",\"allow\":false}]", "[0].filter: " },
        { "[{\"filter\":\"\",\"access\":\"read\",\"allow\":true}]", "[0].filter: " },
        { "[{\"filter\":\"a\",\"access\":\"all\",\"allow\":true}]", "[0].access: " },
        { "[{\"filter\":\"a\",\"access\":\"read\"}]", "[0].allow: " },
        { "[{\"filter\":\"a\",\"access\":\"read\",\"allow\":\"false\"}]", "[0].allow: " },
        { "[{\"filter\":\"a\",\"access\":\"read\",\"allow\":true,\"qos\":[1]}]", "[0].qos: " },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct fault fault;
        struct acl *acl = NULL;
        struct json_object *rules = jsonx_parse(bytes_str(cases[i][0]), &fault);
        assert_false(acl_from_json(rules, &acl, &fault));
        assert_memory_equal(fault.message, cases[i][1], strlen(cases[i][1]));
        json_object_put(rules);
    }
}

/* Over random lists of rules for $SYS, against a model, for every topic and filter here. */
static void presence_takes_a_rule_that_spells_it_out(void **state)
{
    (void)state;
    static const char *const filters[] = { "#",
                                           "+/#",
                                           "$SYS/#",
                                           "$SYS/+",
                                           "$SYS/+/#",
                                           "$SYS/+/x",
                                           "$SYS/broker/#",
                                           "$SYS/brokers/#",
                                           "$SYS/brokers/+",
                                           "$SYS/brokers/x",
                                           "$SYS/brokers/x/#" };
    static const char *const topics[] = { "$SYS/broker/x",  "$SYS/brokers",     "$SYS/brokers/x",
                                          "$SYS/brokers/y", "$SYS/brokers/x/y", "$SYS/brokersx/x" };
    for (int round = 0; round < 2000; round++) {
        struct acl_rule rules[4];
        for (size_t i = 0; i < ARRAY_LEN(rules); i++)
            rules[i] = rule_of(PICK(filters), test_random_below(3) != 0);
        struct acl *acl = list_of(rules, ARRAY_LEN(rules));
        const struct acl_subject subject = { .own = acl };
        struct bytes filter = bytes_str(PICK(filters));
        enum acl_reach reach = acl_reach(&subject, filter, 0);
        for (size_t t = 0; t < ARRAY_LEN(topics); t++) {
            struct bytes topic = bytes_str(topics[t]);
            bool is_presence = topic_matches(BYTES("$SYS/brokers/#"), topic);
            const struct acl_rule *rule = rules;
            while (rule < rules + ARRAY_LEN(rules) &&
                   !(topic_matches(rule->filter, topic) &&
                     (!is_presence || !rule->allow ||
                      bytes_starts_with(rule->filter, BYTES("$SYS/brokers/")))))
                rule++;
            bool expected = rule < rules + ARRAY_LEN(rules) && rule->allow;
            assert_int_equal(allows(&subject, ACL_READ, topics[t]), expected);
            if (topic_matches(filter, topic))
                assert_int_not_equal(reach, expected ? ACL_REACH_NONE : ACL_REACH_ALL);
        }
        acl_unref(acl);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(presence_takes_a_rule_that_spells_it_out),
        cmocka_unit_test(checks_agree_with_the_model),
        cmocka_unit_test(reach_agrees_with_trying_every_topic),
        cmocka_unit_test(several_rules_can_cover_a_filter_together),
        cmocka_unit_test(the_rule_behind_a_subscription_is_named),
        cmocka_unit_test(the_longest_filter_gets_an_exact_answer),
        cmocka_unit_test(a_search_that_runs_too_long_falls_back_to_checking_deliveries),
        cmocka_unit_test(exact_rules_name_one_subscription),
        cmocka_unit_test(narrowed_rules_apply_in_part_and_survive_storage),
        cmocka_unit_test(only_a_superuser_reaches_dollar_topics_by_wildcard),
        cmocka_unit_test(a_missing_group_ends_the_rules),
        cmocka_unit_test(only_rules_that_name_share_say_who_may_join),
        cmocka_unit_test(rules_stored_by_version_1_name_no_attribute),
        cmocka_unit_test(faults_name_the_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
