#include "common/access/client_ids.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#include "common/access/reserved_ids.h"
#include "common/access/rights.h"
#include "common/base/mem.h"
#include "common/testing/test_random.h"

#define PICK(array) bytes_str((array)[test_random_below(ARRAY_LEN(array))])

static struct rights *rights_with(struct bytes pattern, struct bytes tenant)
{
    return rights_new(&(struct rights_parts){ .client_ids = { pattern },
                                              .client_id_count = 1,
                                              .attributes = { { BYTES("t"), tenant } },
                                              .attribute_count = tenant.len > 0 });
}

static void claims_have_their_strength(void **state)
{
    (void)state;
    static const struct {
        const char *pattern, *name, *tenant, *id;
        size_t fence, strength;
    } cases[] = {
        { "$u", "a", "", "a", 0, CLIENT_ID_EXACT },
        { "$u", "a", "", "ab", 0, CLIENT_ID_NO_CLAIM },
        { "$u", "a*", "", "ab", 0, CLIENT_ID_NO_CLAIM },
        { "${t}-*", "a", "acme", "acme-1", 0, 6 },
        { "${t}-*", "a", "", "-1", 0, CLIENT_ID_NO_CLAIM },
        { "${t}-*", "a", "*", "x-1", 0, CLIENT_ID_NO_CLAIM },
        { "a$*", "a", "", "a*", 0, CLIENT_ID_EXACT },
        { "a$*", "a", "", "ab", 0, CLIENT_ID_NO_CLAIM },
        { "$$*", "a", "", "$b", 0, 2 },
        { "*", "a", "", "b", 0, CLIENT_ID_ANY },
        { "$u", "acme-1", "", "acme-1", 6, CLIENT_ID_NO_CLAIM },
        { "${t}-$u", "1", "acme", "acme-1", 6, CLIENT_ID_EXACT },
        { "$u", "a", "", "a", CLIENT_ID_EXACT, CLIENT_ID_NO_CLAIM },
        { "a", "a", "", "a", CLIENT_ID_EXACT, CLIENT_ID_EXACT },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct fault fault;
        assert_true(client_ids_check_pattern(cases[i].pattern, &fault));
        struct rights *rights =
            rights_with(bytes_str(cases[i].pattern), bytes_str(cases[i].tenant));
        const struct acl_subject subject = { .username = bytes_str(cases[i].name),
                                             .client_id = bytes_str(cases[i].id),
                                             .rights = rights };
        struct client_id_claim claim = client_ids_claim(&subject, cases[i].fence);
        if (!claim.confined || claim.strength != cases[i].strength)
            fail_msg("case %zu: strength %zu", i, claim.strength);
        rights_unref(rights);
    }
}

static void a_claim_says_how_much_of_it_needs_no_name(void **state)
{
    (void)state;
    static const struct {
        const char *pattern;
        size_t before_name;
    } cases[] = {
        { "$u*", CLIENT_ID_ANY }, { "a$u-*", CLIENT_ID_ANY },    { "${t}-$u", 3 },
        { "${t}-*", 3 },          { "${t}-a", CLIENT_ID_EXACT }, { "b-*", CLIENT_ID_ANY },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct rights *rights = rights_with(bytes_str(cases[i].pattern), BYTES("a"));
        const struct acl_subject subject = { .username = BYTES("a"),
                                             .client_id = BYTES("a-a"),
                                             .rights = rights };
        assert_int_equal(client_ids_claim(&subject, CLIENT_ID_NO_CLAIM).before_name,
                         cases[i].before_name);
        rights_unref(rights);
    }
}

static void bad_patterns_are_refused(void **state)
{
    (void)state;
    static const char *const patterns[] = { "", "*-a", "a**", "$c", "${t", "${username}" };
    struct fault fault;
    for (size_t i = 0; i < ARRAY_LEN(patterns); i++)
        assert_false(client_ids_check_pattern(patterns[i], &fault));
}

static void the_set_agrees_with_asking_every_user(void **state)
{
    (void)state;
    static const char *const patterns[] = { "$u", "${t}-*", "${t}*", "$u-${t}", "a-*", "*", "a" };
    static const char *const names[] = { "a", "b", "a-b", "a-", "*", "" };
    static const char *const ids[] = { "a", "b", "a-", "a-b", "a-b-a", "a--", "*-a", "ba", "c" };
    struct acl_subject users[6] = { 0 };
    struct rights *rights[ARRAY_LEN(users)] = { 0 };
    struct reserved_ids reserved = { 0 };
    size_t found = 0;
    test_random_seed(3);
    for (unsigned round = 0; round < 5000; round++) {
        size_t n = test_random_below(ARRAY_LEN(users));
        client_ids_each(&users[n], reserved_ids_remove, &reserved);
        rights_unref(rights[n]);
        struct bytes pattern = PICK(patterns);
        users[n].rights = rights[n] = rights_with(pattern, PICK(names));
        users[n].username = PICK(names);
        client_ids_each(&users[n], reserved_ids_add, &reserved);

        struct bytes id = PICK(ids);
        size_t best = CLIENT_ID_NO_CLAIM;
        for (size_t i = 0; i < ARRAY_LEN(users); i++) {
            users[i].client_id = id;
            size_t strength = client_ids_claim(&users[i], CLIENT_ID_NO_CLAIM).strength;
            best = strength > best && strength > CLIENT_ID_ANY ? strength : best;
        }
        assert_int_equal(reserved_ids_strength(&reserved, id), best);
        found += best != CLIENT_ID_NO_CLAIM;
    }
    assert_in_range(found, 1000, 4000);
    for (size_t i = 0; i < ARRAY_LEN(users); i++)
        rights_unref(rights[i]);
    reserved_ids_deinit(&reserved);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(claims_have_their_strength),
        cmocka_unit_test(a_claim_says_how_much_of_it_needs_no_name),
        cmocka_unit_test(bad_patterns_are_refused),
        cmocka_unit_test(the_set_agrees_with_asking_every_user),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
