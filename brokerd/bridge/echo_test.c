#include "brokerd/bridge/echo.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void one_echo_is_cancelled_for_each_message_sent(void **state)
{
    (void)state;
    struct bk_echoes echoes = { 0 };
    bk_echoes_expect(&echoes, BYTES("a"), BYTES("bc"), 0);
    bk_echoes_expect(&echoes, BYTES("a"), BYTES("bc"), 0);
    assert_false(bk_echoes_cancel(&echoes, BYTES("ab"), BYTES("c"), 1));
    assert_true(bk_echoes_cancel(&echoes, BYTES("a"), BYTES("bc"), 1));
    assert_true(bk_echoes_cancel(&echoes, BYTES("a"), BYTES("bc"), 1));
    assert_false(bk_echoes_cancel(&echoes, BYTES("a"), BYTES("bc"), 1));
    bk_echoes_deinit(&echoes);
}

static void patience_runs_out_but_not_through_an_outage(void **state)
{
    (void)state;
    const int64_t later_ms = 10 * (int64_t)BK_ECHO_PATIENCE_MS;
    struct bk_echoes echoes = { 0 };
    bk_echoes_expect(&echoes, BYTES("a"), BYTES(""), 0);
    bk_echoes_expect(&echoes, BYTES("b"), BYTES(""), 0);
    bk_echoes_resume(&echoes, later_ms);
    assert_true(bk_echoes_cancel(&echoes, BYTES("a"), BYTES(""), later_ms + 1));
    assert_false(bk_echoes_cancel(&echoes, BYTES("b"), BYTES(""), later_ms + BK_ECHO_PATIENCE_MS));
    bk_echoes_deinit(&echoes);
}

static void the_oldest_makes_room(void **state)
{
    (void)state;
    struct bk_echoes echoes = { 0 };
    for (int i = 0; i <= BK_ECHO_MAX_KINDS; i++)
        bk_echoes_expect(&echoes, BYTES("a"), bytes_of(&i, sizeof i), 0);
    for (int i = 0; i < 2; i++)
        assert_int_equal(bk_echoes_cancel(&echoes, BYTES("a"), bytes_of(&i, sizeof i), 0), i > 0);
    bk_echoes_deinit(&echoes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_echo_is_cancelled_for_each_message_sent),
        cmocka_unit_test(patience_runs_out_but_not_through_an_outage),
        cmocka_unit_test(the_oldest_makes_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
