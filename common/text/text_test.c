/* Bytes as text: UTF-8, escaping and base64. */
#include "common/text/text.h"

#include <stdlib.h>

#include "common/base/mem.h"
#include "common/testing/test_cmocka.h"
#include "common/testing/test_random.h"
#include "common/text/base64.h"

enum { ROUNDS = 20000, MAX_LEN = 24 };

/* Mostly ASCII, with the bytes at the edges of UTF-8's ranges. */
static struct bytes random_bytes(uint8_t out[MAX_LEN])
{
    static const uint8_t edges[] = { 0,    '\n', 0x1B, 0x7F, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF,
                                     0xC0, 0xC2, 0xDF, 0xE0, 0xED, 0xEF, 0xF0, 0xF4, 0xF5, 0xFF };
    size_t len = test_random_below(MAX_LEN + 1);
    size_t edges_from = test_random_below(MAX_LEN);
    for (size_t i = 0; i < len; i++)
        out[i] =
            i >= edges_from && i < edges_from + 4 ? edges[test_random_below(sizeof edges)] : 'a';
    return bytes_of(out, len);
}

/* The table of well-formed sequences in the Unicode standard, less NUL. */
static bool model_is_text(struct bytes b)
{
    static const uint8_t forms[][5] = {
        /* length, first byte's range, second byte's range */
        { 1, 0x01, 0x7F, 0, 0 },       { 2, 0xC2, 0xDF, 0x80, 0xBF }, { 3, 0xE0, 0xE0, 0xA0, 0xBF },
        { 3, 0xE1, 0xEC, 0x80, 0xBF }, { 3, 0xED, 0xED, 0x80, 0x9F }, { 3, 0xEE, 0xEF, 0x80, 0xBF },
        { 4, 0xF0, 0xF0, 0x90, 0xBF }, { 4, 0xF1, 0xF3, 0x80, 0xBF }, { 4, 0xF4, 0xF4, 0x80, 0x8F },
    };
    for (size_t f = 0; b.len && f < ARRAY_LEN(forms); f++) {
        const uint8_t *form = forms[f];
        bool fits = form[0] <= b.len && b.ptr[0] >= form[1] && b.ptr[0] <= form[2];
        for (size_t i = 1; fits && i < form[0]; i++)
            fits = b.ptr[i] >= (i == 1 ? form[3] : 0x80) && b.ptr[i] <= (i == 1 ? form[4] : 0xBF);
        if (fits)
            return model_is_text(bytes_skip(b, form[0]));
    }
    return b.len == 0;
}

static void utf8_check_and_copy_agree_with_the_standard(void **state)
{
    (void)state;
    test_random_seed(1);
    for (int round = 0; round < ROUNDS; round++) {
        uint8_t room[MAX_LEN];
        struct bytes b = random_bytes(room);
        assert_int_equal(bytes_is_text(b), model_is_text(b));

        char copy[MAX_LEN + 1];
        size_t size = 1 + test_random_below(sizeof copy);
        size_t len = bytes_copy_text(copy, size, b);
        assert_true(len < size && len == strlen(copy) && model_is_text(bytes_str(copy)));
        if (model_is_text(b))
            assert_true(bytes_starts_with(b, bytes_str(copy)) && (len == b.len || len + 4 >= size));
    }
}

static void assert_hashes_differ(struct bytes a, struct bytes b)
{
    struct hash128 x = bytes_hash128(a, HASH128_START);
    struct hash128 y = bytes_hash128(b, HASH128_START);
    assert_true(x.low != y.low && x.high != y.high);
    assert_int_not_equal(bytes_hash(a, 0), bytes_hash(b, 0));
    assert_int_not_equal(bytes_hash(a, 1), bytes_hash(b, 1));
}

/* XXH3 changes its method after 3, 8, 16, 128 and 240 bytes. */
static void hash_depends_on_every_byte_and_the_salt(void **state)
{
    (void)state;
    static const uint8_t zeros[260];
    uint8_t data[sizeof zeros] = { 0 };
    for (size_t len = 1; len <= sizeof data; len++) {
        struct bytes plain = bytes_of(zeros, len);
        struct hash128 wide = bytes_hash128(plain, HASH128_START);
        assert_true(hash128_equal(bytes_hash128(bytes_of(data, len), HASH128_START), wide));
        assert_false(hash128_equal(bytes_hash128(plain, (struct hash128){ 1, 0 }), wide));
        assert_false(hash128_equal(bytes_hash128(plain, (struct hash128){ 0, 1 }), wide));
        assert_int_not_equal(bytes_hash(plain, 1), bytes_hash(plain, 0));
        assert_hashes_differ(plain, bytes_of(zeros, len - 1));
        for (size_t i = 0; i < len; i++) {
            data[i] = 1;
            assert_hashes_differ(plain, bytes_of(data, len));
            data[i] = 0;
        }
    }
}

static void chained_fields_keep_their_borders_and_order(void **state)
{
    (void)state;
    static const char *const pairs[][2] = {
        { "ab", "c" }, { "a", "bc" }, { "c", "ab" }, { "abc", "" }, { "", "abc" },
    };
    struct hash128 hashes[ARRAY_LEN(pairs)];
    for (size_t i = 0; i < ARRAY_LEN(pairs); i++) {
        struct hash128 first = bytes_hash128(bytes_str(pairs[i][0]), HASH128_START);
        hashes[i] = bytes_hash128(bytes_str(pairs[i][1]), first);
        for (size_t j = 0; j < i; j++)
            assert_false(hash128_equal(hashes[i], hashes[j]));
    }
}

static void assert_escapes(struct bytes text, bool quoted, const char *expected)
{
    struct buf out = { 0 };
    text_escape(&out, text, quoted);
    assert_bytes_equal(buf_bytes(&out), bytes_str(expected));
    buf_deinit(&out);
}

static void escaping_leaves_only_printable_text(void **state)
{
    (void)state;
    assert_escapes(BYTES("温度 \"a\"\\"), false, "温度 \"a\"\\");
    assert_escapes(BYTES("\"a\"\\"), true, "\"\\\"a\\\"\\\\\"");
    assert_escapes(BYTES("\x1b[2J\r\n\0\xff"), false, "\\x1b[2J\\r\\n\\x00\\xff");
    assert_escapes(BYTES("\x7f\xc2\x9b\xe2\x80\xa8"), false, "\\u007f\\u009b\\u2028");

    test_random_seed(2);
    for (int round = 0; round < ROUNDS; round++) {
        uint8_t room[MAX_LEN];
        struct buf out = { 0 };
        text_escape(&out, random_bytes(room), false);
        assert_true(model_is_text(buf_bytes(&out)));
        for (size_t i = 0; i < out.len; i++)
            assert_true(out.ptr[i] >= ' ' && out.ptr[i] != 0x7F);
        buf_deinit(&out);
    }
}

static void base64_reads_what_it_writes(void **state)
{
    (void)state;
    test_random_seed(3);
    for (int round = 0; round < 2000; round++) {
        uint8_t room[MAX_LEN];
        struct bytes data = random_bytes(room);
        char *text = base64_encode(data);
        struct buf back = { 0 };
        assert_true(
            base64_decode(bytes_of(text, round % 2 ? strlen(text) : strcspn(text, "=")), &back));
        assert_bytes_equal(buf_bytes(&back), data);
        buf_deinit(&back);
        free(text);
    }
}

static void base64_refuses_all_else(void **state)
{
    (void)state;
    static const char *const bad[] = { "Z",         "Zg=",       "Zg===", "Z=g=",
                                       "Zm9v-Zm9v", "Zm9v Zm9v", "=",     "Zg==Zg==" };
    struct buf out = { 0 };
    for (size_t i = 0; i < ARRAY_LEN(bad); i++)
        assert_false(base64_decode(bytes_str(bad[i]), &out));
    assert_true(base64_decode(BYTES("Zm9v\r\nYg==\n"), &out));
    assert_bytes_equal(buf_bytes(&out), BYTES("foob"));
    buf_deinit(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(utf8_check_and_copy_agree_with_the_standard),
        cmocka_unit_test(hash_depends_on_every_byte_and_the_salt),
        cmocka_unit_test(chained_fields_keep_their_borders_and_order),
        cmocka_unit_test(escaping_leaves_only_printable_text),
        cmocka_unit_test(base64_reads_what_it_writes),
        cmocka_unit_test(base64_refuses_all_else),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
