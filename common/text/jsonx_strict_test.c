/* json-c 0.18 refuses every byte above 127 in a string when it is strict, and control characters
 * too. This program stands in front of the library's parser and behaves so whatever version is
 * installed, so that jsonx_parse() cannot come to depend on a more lenient one. */
#include "common/text/jsonx.h"

#include "common/base/mem.h"
#include "common/testing/test_cmocka.h"
#include "common/testing/test_random.h"

static struct json_object *parse_as_0_18(struct json_tokener *tokener, const char *text, int len)
{
    for (int i = 0; i < len && tokener->flags & JSON_TOKENER_STRICT; i++) {
        if ((unsigned char)text[i] >= 0x80 || text[i] == '\t') {
            tokener->err = json_tokener_error_parse_string;
            return NULL;
        }
    }
    return json_tokener_parse_ex(tokener, text, len);
}

#define json_tokener_parse_ex parse_as_0_18
#include "common/text/jsonx.c" /* NOLINT(bugprone-suspicious-include) */

static void any_text_is_read_as_a_key_and_as_a_value(void **state)
{
    (void)state;
    /* As written in JSON, and as meant. */
    static const char *const pieces[][2] = {
        { "温度/#", "温度/#" },    { "é", "é" }, { "😀", "😀" },   { "\\\"", "\"" }, { "\\\\", "\\" },
        { "\\u00e9", "é" },        { "'", "'" }, { "/*", "/*" }, { "\t", "\t" },   { "a", "a" },
        { "\\ud83d\\ude00", "😀" },
    };
    test_random_seed(1);
    for (int round = 0; round < 2000; round++) {
        struct buf written = { 0 };
        struct buf meant = { 0 };
        for (uint32_t left = 1 + test_random_below(6); left; left--) {
            const char *const *piece = pieces[test_random_below(ARRAY_LEN(pieces))];
            buf_printf(&written, "%s", piece[0]);
            buf_printf(&meant, "%s", piece[1]);
        }
        char *text = mem_printf("{\"%s\": [12, \"%s\"]}\n", written.ptr, written.ptr);
        struct fault fault;
        struct json_object *object = jsonx_parse(bytes_str(text), &fault);
        struct json_object *array = jsonx_get(object, (const char *)meant.ptr);
        assert_non_null(array);
        assert_int_equal(json_object_get_int(json_object_array_get_idx(array, 0)), 12);
        assert_bytes_equal(jsonx_bytes(json_object_array_get_idx(array, 1)), buf_bytes(&meant));

        char *twice = mem_printf("%s,%s", text, text);
        size_t offset = strlen(text) + 1;
        struct json_object *second = NULL;
        assert_true(jsonx_parse_next(bytes_str(twice), &offset, &second, &fault));
        assert_int_equal(offset, strlen(twice) - 1);
        assert_true(json_object_equal(second, object));
        json_object_put(second);
        free(twice);
        json_object_put(object);
        free(text);
        buf_deinit(&written);
        buf_deinit(&meant);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_text_is_read_as_a_key_and_as_a_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
