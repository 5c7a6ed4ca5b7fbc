#include "common/base/address.h"

#include <stdio.h>

#include "common/testing/test_cmocka.h"
#include "common/testing/test_random.h"

static struct address ip(const char *text)
{
    struct address address = { 0 };
    assert_true(address_parse_ip(&address, text));
    return address;
}

static void prints_ipv4_plain(void **state)
{
    (void)state;
    char text[ADDRESS_TEXT_MAX];
    struct address mapped = ip("::ffff:192.0.2.1");
    struct address v6 = ip("2001:DB8:0::1");
    mapped.port = v6.port = 1883;
    assert_string_equal(address_format(&mapped, text), "192.0.2.1:1883");
    assert_string_equal(address_format(&v6, text), "[2001:db8::1]:1883");
    mapped = address_network(&mapped);
    v6 = address_network(&v6);
    assert_string_equal(address_format(&mapped, text), "192.0.2.1:0");
    assert_string_equal(address_format(&v6, text), "[2001:db8::]:0");
}

static void knows_the_edges_of_loopback(void **state)
{
    (void)state;
    static const char *const pairs[][2] = {
        /* inside, outside */
        { "127.255.0.1", "128.0.0.0" },
        { "127.0.0.0", "126.255.255.255" },
        { "::ffff:127.0.0.1", "::7f00:1" },
        { "::1", "::2" },
    };
    for (size_t i = 0; i < ARRAY_LEN(pairs); i++) {
        struct address inside = ip(pairs[i][0]);
        struct address outside = ip(pairs[i][1]);
        assert_true(address_is_loopback(&inside));
        assert_false(address_is_loopback(&outside));
    }
}

static void refuses_malformed_ranges(void **state)
{
    (void)state;
    static const char *const cases[] = {
        "",         "/8",     "10.0.0.0/",   "10.0.0.0/33", "10.0.0.0/-1",
        "10.0.0/8", "::/129", "10.0.0.0/8 ", "host/8"
    };
    struct cidr range;
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_false(cidr_parse(&range, cases[i]));
}

static const char *dotted(uint32_t number, const char *suffix, char out[ADDRESS_TEXT_MAX])
{
    (void)snprintf(out, ADDRESS_TEXT_MAX, "%u.%u.%u.%u%s", number >> 24, number >> 16 & 255,
                   number >> 8 & 255, number & 255, suffix);
    return out;
}

static void ranges_agree_with_arithmetic(void **state)
{
    (void)state;
    test_random_seed(1);
    struct address v6 = ip("2001:db8::1");
    for (int round = 0; round < 5000; round++) {
        uint32_t base = test_random_below(UINT32_MAX);
        uint32_t other = base ^ 1U << test_random_below(32);
        unsigned bits = test_random_below(33);
        char suffix[16];
        char text[ADDRESS_TEXT_MAX];
        (void)snprintf(suffix, sizeof suffix, "/%u", bits);
        struct cidr range;
        assert_true(cidr_parse(&range, dotted(base, suffix, text)));
        struct address address = ip(dotted(other, "", text));
        assert_int_equal(cidr_contains(&range, 1, &address),
                         (uint64_t)(base ^ other) >> (32 - bits) == 0);
        assert_false(cidr_contains(&range, 1, &v6));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(prints_ipv4_plain),
        cmocka_unit_test(knows_the_edges_of_loopback),
        cmocka_unit_test(refuses_malformed_ranges),
        cmocka_unit_test(ranges_agree_with_arithmetic),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
