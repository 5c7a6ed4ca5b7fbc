#include "brokerd/bridge/denials.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

enum { START_MS = 1000000, SECRET = 1, DATA = 2 };

static bool refuse(struct bk_denials *denials, uint64_t topic, uint64_t id, int64_t after_ms)
{
    return bk_denials_refused(denials, topic, id, BK_DENIED_ALONE, START_MS + after_ms);
}

static void a_topic_is_believed_only_after_a_later_message_was_taken(void **state)
{
    (void)state;
    struct bk_denials denials = { 0 };
    assert_false(refuse(&denials, SECRET, 10, 0));
    bk_denials_taken(&denials, DATA, 9); /* its answer was only slower */
    for (int i = 0; i < 5; i++)
        assert_false(refuse(&denials, SECRET, 10, 0));
    bk_denials_taken(&denials, DATA, 11);
    assert_false(refuse(&denials, SECRET, 10, 0));
    assert_true(refuse(&denials, SECRET, 10, 0));
    assert_true(bk_denials_refused(&denials, SECRET, 12, BK_DENIED_AMONG_OTHERS, START_MS));
    for (int i = 0; i < 5; i++)
        assert_false(refuse(&denials, DATA, 13, 0));

    assert_true(refuse(&denials, SECRET, 14, BK_DENIALS_MEMORY_MS - 1));
    bk_denials_taken(&denials, SECRET, 15);
    assert_false(refuse(&denials, SECRET, 16, BK_DENIALS_MEMORY_MS));
    bk_denials_deinit(&denials);
}

static void a_peer_that_takes_nothing_is_never_believed(void **state)
{
    (void)state;
    struct bk_denials denials = { 0 };
    for (int64_t s = 0; s < 86400; s++)
        assert_false(refuse(&denials, DATA, 1, s * 1000));
    bk_denials_deinit(&denials);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_topic_is_believed_only_after_a_later_message_was_taken),
        cmocka_unit_test(a_peer_that_takes_nothing_is_never_believed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
