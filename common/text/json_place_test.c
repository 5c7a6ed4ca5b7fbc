#include "common/text/json_place.h"

#include <stdlib.h>

#include "common/base/mem.h"
#include "common/testing/test_cmocka.h"
#include "common/testing/test_random.h"
#include "common/text/jsonx.h"

enum { ROUNDS = 300, MAX_DEPTH = 4 };

/* A random document, and the line on which each of its paths was written. */
struct writer {
    struct buf text;
    size_t line;
    struct json_object *lines;
};

static void write_blanks(struct writer *writer)
{
    static const char *const blanks[] = { "", " ", "\n", "\r\n\t" };
    const char *blank = blanks[test_random_below(ARRAY_LEN(blanks))];
    writer->line += strchr(blank, '\n') != NULL;
    buf_printf(&writer->text, "%s", blank);
}

static void write_value(struct writer *writer, const char *path, size_t depth)
{
    static const char *const scalars[] = { "1e3",      "null",    "\"\"",
                                           "\"\\\\\"", "\"]},\"", "\"\\\"k1\\\":\"" };
    size_t kind = test_random_below(depth < MAX_DEPTH ? 3 : 1);
    if (kind == 0 && depth > 0) {
        buf_printf(&writer->text, "%s", scalars[test_random_below(ARRAY_LEN(scalars))]);
        return;
    }
    bool has_keys = kind != 1 || depth == 0;
    buf_printf(&writer->text, has_keys ? "{" : "[");
    for (size_t i = 0, count = test_random_below(4); i < count; i++) {
        /* "k1" is the start of "k10", and must not be taken for it. */
        size_t number = i == 2 ? 10 : i;
        char *inner = has_keys ? mem_printf("%s%sk%zu", path, *path ? "." : "", number)
                               : mem_printf("%s[%zu]", path, i);
        buf_printf(&writer->text, "%s", i ? "," : "");
        write_blanks(writer);
        jsonx_set_int(writer->lines, inner, (int64_t)writer->line);
        if (has_keys) {
            buf_printf(&writer->text, "\"%s%zu\":", test_random_below(2) ? "k" : "\\u006b", number);
            write_blanks(writer);
        }
        write_value(writer, inner, depth + 1);
        write_blanks(writer);
        free(inner);
    }
    buf_printf(&writer->text, has_keys ? "}" : "]");
}

static bool is_note(const char *key)
{
    return key[0] == '_';
}

static void every_path_is_found_on_its_line(void **state)
{
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        struct writer writer = { .line = 1, .lines = json_object_new_object() };
        write_value(&writer, "", 0);
        struct fault fault;
        size_t last;
        assert_true(json_place_check_repeats(buf_bytes(&writer.text), is_note, &last, &fault));
        json_object_object_foreach (writer.lines, path, line) {
            char *message = mem_printf("%s%s: is wrong", path, round % 2 ? ".absent" : "");
            assert_int_equal(json_place_line(buf_bytes(&writer.text), message),
                             json_object_get_int64(line));
            free(message);
        }
        json_object_put(writer.lines);
        buf_deinit(&writer.text);
    }
}

static void a_repeated_key_is_named_with_its_line(void **state)
{
    (void)state;
    struct fault fault;
    size_t line = 0;
    struct bytes text = BYTES("\xef\xbb\xbf{\"_\": 1, \"_\": 2, \"a\": [{\"b\": 1},\n"
                              "{\"b\": {\"b\": 1},\n\"\\u0062\": 2}]}");
    assert_false(json_place_check_repeats(text, is_note, &line, &fault));
    assert_string_equal(fault.message, "a[1].b: is given twice; merge the two");
    assert_int_equal(line, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_path_is_found_on_its_line),
        cmocka_unit_test(a_repeated_key_is_named_with_its_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
