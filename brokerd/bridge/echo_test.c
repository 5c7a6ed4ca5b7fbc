#include "brokerd/bridge/echo.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static struct hash128 of(const char *topic, const char *payload)
{
    return bk_echo_digest(7, bytes_str(topic), bytes_str(payload));
}

static void one_echo_is_cancelled_for_each_message_sent(void **state)
{
    (void)state;
    struct bk_echoes echoes = { 0 };
    bk_echoes_expect(&echoes, of("a", "bc"), false, 0);
    bk_echoes_expect(&echoes, of("a", "bc"), false, 0);
    assert_false(bk_echoes_cancel(&echoes, of("ab", "c"), false, 1));
    assert_true(bk_echoes_cancel(&echoes, of("a", "bc"), false, 1));
    assert_true(bk_echoes_cancel(&echoes, of("a", "bc"), true, 1)); /* the same one again */
    assert_true(bk_echoes_cancel(&echoes, of("a", "bc"), false, 1));
    assert_true(bk_echoes_cancel(&echoes, of("a", "bc"), true, 1));
    assert_false(bk_echoes_cancel(&echoes, of("a", "bc"), false, 1));

    bk_echoes_expect(&echoes, of("refused", ""), false, 0);
    bk_echoes_withdraw(&echoes, of("refused", ""));
    assert_false(bk_echoes_cancel(&echoes, of("refused", ""), true, 1));
    bk_echoes_clear(&echoes, false);
}

static void patience_runs_out_but_not_through_an_outage(void **state)
{
    (void)state;
    const int64_t later_ms = 10 * (int64_t)BK_ECHO_PATIENCE_MS;
    struct bk_echoes echoes = { 0 };
    bk_echoes_expect(&echoes, of("a", ""), false, 1);
    bk_echoes_expect(&echoes, of("b", ""), false, 1);
    bk_echoes_resume(&echoes, later_ms);
    assert_false(bk_echoes_forget_overdue(&echoes, later_ms + 1));
    assert_true(bk_echoes_cancel(&echoes, of("a", ""), false, later_ms + 1));
    assert_false(bk_echoes_forget_overdue(&echoes, later_ms + BK_ECHO_PATIENCE_MS));
    assert_false(bk_echoes_cancel(&echoes, of("b", ""), false, later_ms + BK_ECHO_PATIENCE_MS));

    bk_echoes_expect(&echoes, of("c", ""), false, 2 * later_ms);
    assert_true(bk_echoes_forget_overdue(&echoes, 3 * later_ms)); /* the echoes have ceased */
    bk_echoes_clear(&echoes, false);
}

static void the_oldest_makes_room(void **state)
{
    (void)state;
    struct bk_echoes echoes = { 0 };
    for (uint64_t i = 0; i <= BK_ECHO_MAX_KINDS; i++)
        bk_echoes_expect(&echoes, (struct hash128){ i, 0 }, false, 0);
    for (uint64_t i = 0; i < 2; i++)
        assert_int_equal(bk_echoes_cancel(&echoes, (struct hash128){ i, 0 }, false, 0), i > 0);
    bk_echoes_clear(&echoes, false);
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
