#include "adminsrv/account/throttle.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

enum { NOBODY, ADMIN, VIEWER };

static struct address ip(const char *text)
{
    struct address address;
    assert_true(address_parse_ip(&address, text));
    return address;
}

static void fail_often(struct adm_throttle *throttle, struct address from, int64_t now_ms)
{
    for (int i = 0; i < ADM_THROTTLE_FREE_FAILURES; i++) {
        assert_int_equal(adm_throttle_wait_s(throttle, &from, now_ms), 0);
        adm_throttle_failed(throttle, &from, ADMIN, now_ms);
    }
}

static void the_wait_doubles_up_to_a_limit(void **state)
{
    (void)state;
    static struct adm_throttle throttle;
    struct address from = ip("192.0.2.1");
    int64_t now_ms = 1000;
    fail_often(&throttle, from, now_ms);
    for (unsigned i = 0; i < 40; i++) {
        unsigned wait_s = i < 9 ? 1U << i : ADM_THROTTLE_MAX_WAIT_S;
        assert_int_equal(adm_throttle_wait_s(&throttle, &from, now_ms), wait_s);
        now_ms += (int64_t)wait_s * 1000;
        assert_int_equal(adm_throttle_wait_s(&throttle, &from, now_ms - 1), 1);
        assert_int_equal(adm_throttle_wait_s(&throttle, &from, now_ms), 0);
        adm_throttle_failed(&throttle, &from, ADMIN, now_ms);
    }
    fail_often(&throttle, from, now_ms + ADM_THROTTLE_FORGET_MS + 1);
    adm_throttle_succeeded(&throttle, &from, ADMIN);
    fail_often(&throttle, from, now_ms + ADM_THROTTLE_FORGET_MS + 1);
}

static void a_success_forgives_no_guess_at_another_account(void **state)
{
    (void)state;
    static const struct {
        uint64_t first, others;
        unsigned wait_s;
    } cases[] = {
        { VIEWER, VIEWER, 0 }, { NOBODY, VIEWER, 0 }, { VIEWER, NOBODY, 0 }, { ADMIN, ADMIN, 1 },
        { VIEWER, ADMIN, 1 },  { ADMIN, VIEWER, 1 },  { ADMIN, NOBODY, 1 },
    };
    static struct adm_throttle throttle;
    struct address from = ip("192.0.2.1");
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        throttle.count = 0;
        for (int n = 0; n < ADM_THROTTLE_FREE_FAILURES; n++)
            adm_throttle_failed(&throttle, &from, n ? cases[i].others : cases[i].first, 1);
        adm_throttle_succeeded(&throttle, &from, VIEWER);
        assert_int_equal(adm_throttle_wait_s(&throttle, &from, 1), cases[i].wait_s);
    }
}

static void an_ipv6_network_is_one_address(void **state)
{
    (void)state;
    static struct adm_throttle throttle;
    fail_often(&throttle, ip("192.0.2.1"), 1);
    fail_often(&throttle, ip("192.0.2.2"), 1);
    fail_often(&throttle, ip("2001:db8:0:1::1"), 1);
    fail_often(&throttle, ip("2001:db8:0:2::1"), 1);
    struct address neighbour = ip("2001:db8:0:1::2");
    assert_int_equal(adm_throttle_wait_s(&throttle, &neighbour, 1), 1);
}

static void a_full_table_forgets_the_oldest(void **state)
{
    (void)state;
    static struct adm_throttle throttle;
    struct address oldest = ip("192.0.2.1");
    struct address newer = ip("192.0.2.2");
    fail_often(&throttle, newer, 2);
    fail_often(&throttle, oldest, 1);
    struct address other = ip("10.0.0.0");
    for (unsigned i = 1; i < ADM_THROTTLE_ADDRESSES; i++) {
        other.ip[14] = (uint8_t)(i >> 8);
        other.ip[15] = (uint8_t)i;
        adm_throttle_failed(&throttle, &other, ADMIN, 3);
    }
    assert_int_equal(adm_throttle_wait_s(&throttle, &oldest, 4), 0);
    assert_int_equal(adm_throttle_wait_s(&throttle, &newer, 4), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_wait_doubles_up_to_a_limit),
        cmocka_unit_test(a_success_forgives_no_guess_at_another_account),
        cmocka_unit_test(an_ipv6_network_is_one_address),
        cmocka_unit_test(a_full_table_forgets_the_oldest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
