#include "common/platform/file.h"

#include "common/platform/os.h"
#include "common/testing/test_directory.h"

static struct fault fault;

static void replaces_whole_or_not_at_all(void **state)
{
    (void)state;
    static uint8_t large[100000];
    large[sizeof large - 1] = '!';
    const struct bytes parts[] = { BYTES("a"), bytes_of(large, sizeof large), BYTES(""),
                                   BYTES("z") };
    assert_true(file_replace_parts("f", parts, ARRAY_LEN(parts), &fault));
    assert_true(file_make_directory("f.tmp/in/the/way", &fault));
    assert_false(file_replace("f", BYTES("lost"), &fault));

    struct buf text = { 0 };
    assert_true(file_read("f", sizeof large + 2, &text, &fault));
    assert_true(text.len == sizeof large + 2 && text.ptr[0] == 'a');
    assert_string_equal((const char *)text.ptr + sizeof large, "!z");
    assert_false(file_read("f", sizeof large + 1, &text, &fault));
    assert_int_equal(fault.code, FAULT_TOO_LARGE);
    assert_false(file_read("g", 1, &text, &fault));
    assert_int_equal(fault.code, FAULT_NOT_FOUND);
    buf_deinit(&text);
}

static void a_lock_has_one_holder(void **state)
{
    (void)state;
    struct os_lock *first = os_lock_file("lock", &fault);
    assert_non_null(first);
    assert_null(os_lock_file("lock", &fault));
    assert_int_equal(fault.code, FAULT_DUPLICATE);
    os_unlock(first);
    struct os_lock *second = os_lock_file("lock", &fault);
    assert_non_null(second);
    os_unlock(second);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        in_directory(replaces_whole_or_not_at_all),
        in_directory(a_lock_has_one_holder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
