/* The queue alone, without the thread that empties it. */
#include "brokerd/cluster/log/writer.c" /* NOLINT(bugprone-suspicious-include) */

#include "common/testing/test_cmocka.h"

static void the_log_gets_all_of_a_turn_or_nothing(void **state)
{
    (void)state;
    enum { PARTS = LOG_LIMIT_BYTES / BK_BATCH_MAX_BYTES + 3 };
    static const uint8_t part[BK_BATCH_MAX_BYTES];
    struct bk_log_writer writer = { 0 };
    assert_int_equal(uv_mutex_init(&writer.lock), 0);
    assert_int_equal(uv_cond_init(&writer.changed), 0);
    for (int turn = 0; turn < 2; turn++) {
        for (int i = 0; i < PARTS; i++)
            bk_log_writer_add(&writer, NULL, bytes_of(part, sizeof part));
        bk_log_writer_flush(&writer);
        assert_int_equal(writer.queue.len, PARTS * (sizeof(struct header) + sizeof part));
    }
    buf_deinit(&writer.queue);
    uv_cond_destroy(&writer.changed);
    uv_mutex_destroy(&writer.lock);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_log_gets_all_of_a_turn_or_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
