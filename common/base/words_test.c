#include "common/base/words.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static uint64_t is_plus(uint64_t word)
{
    return words_equal(word, '+');
}

static void every_byte_is_seen_in_every_place(void **state)
{
    (void)state;
    uint8_t text[26];
    assert_true(words_printable(BYTES("")));
    for (size_t len = 1; len <= sizeof text - 2; len++) {
        for (size_t at = 0; at < len; at++) {
            for (unsigned byte = 0; byte <= UINT8_MAX; byte++) {
                memset(text, at % 2 ? '+' : 0, sizeof text);
                memset(text + 1, at % 3 ? '*' : '~', len);
                text[1 + at] = (uint8_t)byte;
                assert_int_equal(words_printable(bytes_of(text + 1, len)),
                                 byte >= ' ' && byte < 0x7F);
                assert_int_equal(words_any(bytes_of(text + 1, len), is_plus), byte == '+');
            }
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(every_byte_is_seen_in_every_place) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
