#include "brokerd/core/route/seen.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { COUNT = 600000, STRIDE = 97 }; /* more than the newer set takes */

static bool has(struct bk_seen *seen, unsigned number, const char *topic)
{
    char path[] = "0000000000000000,0123456789abcdef";
    for (size_t at = 15; number; number /= 16)
        path[at--] = "0123456789abcdef"[number % 16];
    return bk_seen_has(seen,
                       &(struct bk_content){ .topic = bytes_str(topic), .path = bytes_str(path) });
}

static void only_what_was_added_has_been_seen(void **state)
{
    (void)state;
    struct bk_seen seen = { 0 };
    struct bk_base base = { .budget.pins = UINT64_MAX };
    for (unsigned i = 0; i < COUNT; i++) {
        assert_false(has(&seen, i, "t"));
        bk_seen_add(&seen, &base, 0);
        if (i % STRIDE == 0)
            assert_true(has(&seen, i, "t"));
    }
    for (unsigned i = 0; i < COUNT; i += STRIDE) {
        assert_true(has(&seen, i, "t"));
        assert_false(has(&seen, i, "u"));
        assert_false(has(&seen, i, "u"));
    }
    bk_seen_deinit(&seen);
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(only_what_was_added_has_been_seen) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
