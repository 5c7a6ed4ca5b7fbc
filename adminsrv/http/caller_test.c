#include "adminsrv/http/caller.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#include "common/base/buf.h"
#include "common/base/mem.h"
#include "common/config/config.h"
#include "common/testing/test_random.h"

static const struct hop {
    const char *written;
    const char *ip; /* NULL for what is no address */
    bool trusted;
} hops[] = {
    { "10.0.0.1", "10.0.0.1", true },
    { " 10.0.0.2:443 ", "10.0.0.2", true },
    { "\t10.9.9.9", "10.9.9.9", true },
    { "127.0.0.1", "127.0.0.1", false },
    { " 203.0.113.5", "203.0.113.5", false },
    { "2001:db8::1 ", "2001:db8::1", false },
    { " [2001:db8::2]:80", "2001:db8::2", false },
    { "unknown", NULL, false },
    { " ", NULL, false },
};

static void only_trusted_hops_are_believed(void **state)
{
    (void)state;
    struct cidr range;
    assert_true(cidr_parse(&range, "10.0.0.0/8"));
    const struct cidr_list trusted = { &range, 1 };
    test_random_seed(1);
    for (int round = 0; round < 5000; round++) {
        /* From the peer outwards, which is from the end of the header to its start. */
        const struct hop *chain[5] = { &hops[test_random_below(ARRAY_LEN(hops) - 2)] };
        size_t count = 1 + test_random_below(ARRAY_LEN(chain));
        struct buf header = { 0 };
        for (size_t i = count - 1; i > 0; i--) {
            chain[i] = &hops[test_random_below(ARRAY_LEN(hops))];
            buf_printf(&header, "%s%s", header.len ? "," : "", chain[i]->written);
        }
        size_t real = 0;
        while (real + 1 < count && chain[real]->trusted && chain[real + 1]->ip)
            real++;

        struct address address;
        char text[ADDRESS_TEXT_MAX];
        assert_true(address_parse_ip(&address, chain[0]->ip));
        assert_int_equal(adm_follow_proxies(&trusted, buf_bytes(&header), &address),
                         real + 1 == count);
        assert_string_equal(address_format_ip(&address, text), chain[real]->ip);
        buf_deinit(&header);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(only_trusted_hops_are_believed) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
