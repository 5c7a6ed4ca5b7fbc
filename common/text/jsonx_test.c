#include "common/text/jsonx.h"

#include <math.h>

#include "common/testing/test_cmocka.h"
#include "common/testing/test_random.h"

static struct fault fault;

static struct json_object *parse(const char *text)
{
    struct json_object *value = jsonx_parse(bytes_str(text), &fault);
    assert_non_null(value);
    return value;
}

static void syntax_errors_name_their_place(void **state)
{
    (void)state;
    const struct {
        struct bytes text;
        const char *message;
    } cases[] = {
        { BYTES(""), "line 1, column 1: unexpected end" },
        { BYTES("{\r\n \"温\": 1,\r\n \"é\": ?}"), "line 3, column 7: " },
        { BYTES("\xEF\xBB\xBF[1,]"), "line 1, column 4: remove the comma" },
        { BYTES("{\"a\": 1"), "line 1, column 8: unexpected end" },
        { BYTES("{} {}"), "line 1, column 4: " },
        { BYTES("{}\0{}"), "line 1, column 3: " },
        { BYTES("// note\n{}"), "line 1, column 1: unexpected character; JSON has no comments" },
        { BYTES("\"D:\\mqtt\""), "line 1, column 5: write a backslash as \\\\" },
        { BYTES("\"\xE9\""), "not UTF-8" },
        { BYTES("\xFF\xFE{\0}\0"), "not UTF-8" },
        { BYTES("{\"a\": [NaN]}"), "line 1, column 8: a number is NaN" },
        { BYTES("[-Infinity]"), "line 1, column 2: a number is NaN" },
        { BYTES("{\"NaN\":[\"\\\" inf\",null,1e9,\n 1e999]}"),
          "line 2, column 2: a number is NaN" },
        { BYTES("{'a': 1}"), "line 1, column 2: JSON has double quotes" },
        { BYTES("[\"é\" /* é */]"), "line 1, column 6: unexpected character; JSON has no" },
        { BYTES("[\"é\",]"), "line 1, column 6: remove the comma" },
        { BYTES("[\"é\", TRUE]"), "line 1, column 7: " },
        { BYTES("\"é\" x"), "line 1, column 5: " },
        { BYTES("\"\\é\""), "line 1, column 3: write a backslash" },
        { BYTES("\"é"), "unexpected end" },
        { BYTES("[18446744073709551616,]"), "line 1, column 23: remove the comma" },
        { BYTES("[18446744073709551616/**/]"), "line 1, column 22: unexpected character" },
        { BYTES("18446744073709551616 1"), "line 1, column 22: " },
        { BYTES("[é]"), "line 1, column 2: " },
        { BYTES("null"), "other than null" },
        { BYTES("[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[["), "too deep" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        assert_null(jsonx_parse(cases[i].text, &fault));
        assert_contains(fault.message, cases[i].message);
    }
}

static void numbers_must_be_whole_and_in_range(void **state)
{
    (void)state;
    struct json_object *object = parse("{\"real\": 1e3, \"null\": null, \"bad\": "
                                       "[-1, 0, 1.5, \"7\", true, 18446744073709551616, 1e300]}");
    uint64_t number = 7;
    assert_true(jsonx_read_uint(object, "null", 1, 9, &number, &fault));
    assert_true(jsonx_read_uint(object, "absent", 1, 9, &number, &fault));
    assert_int_equal(number, 7);
    assert_true(jsonx_read_uint(object, "real", 1, 1000, &number, &fault));
    assert_int_equal(number, 1000);
    struct json_object *bad = jsonx_get(object, "bad");
    for (size_t i = 0; i < json_object_array_length(bad); i++) {
        jsonx_set(object, "n", json_object_get(json_object_array_get_idx(bad, i)));
        assert_false(jsonx_read_uint(object, "n", 1, INT64_MAX, &number, &fault));
        assert_contains(fault.message, "n: must be a whole number from 1 to ");
    }
    json_object_put(object);
}

static void faults_name_the_field(void **state)
{
    (void)state;
    static const char *const names[] = { "a", "b", "c", NULL };
    struct json_object *object = parse("{\"a\": \"x\\u0000y\", \"b\": \"a\\u0000\", \"d\": 1}");
    const char *text;
    int index;
    bool flag;
    assert_false(jsonx_read_text(object, "a", &text, &fault));
    assert_string_equal(fault.message, "a: must be UTF-8 text without NUL");
    assert_false(jsonx_read_enum(object, "b", names, &index, &fault));
    assert_string_equal(fault.message, "b: must be a, b or c");
    assert_false(jsonx_require(object, "c", &fault));
    assert_string_equal(fault.message, "c: is required");
    assert_false(jsonx_read_bool(object, "d", &flag, &fault));
    assert_string_equal(fault.message, "d: must be true or false");
    assert_false(jsonx_check_keys(object, names, &fault));
    assert_string_equal(fault.message, "d: unknown key");
    json_object_put(object);
}

static void any_payload_survives_printing(void **state)
{
    (void)state;
    test_random_seed(1);
    for (int round = 0; round < 2000; round++) {
        uint8_t data[12];
        size_t len = test_random_below(sizeof data);
        for (size_t i = 0; i < len; i++)
            data[i] = (uint8_t)test_random_below(round % 2 ? 256 : 128);
        struct json_object *object = json_object_new_object();
        jsonx_set_payload(object, bytes_of(data, len));
        jsonx_set_bytes(object, "mended", bytes_of(data, len));
        struct json_object *again = parse((const char *)jsonx_print(object).ptr);
        struct buf back = { 0 };
        assert_true(jsonx_read_payload(again, &back, &fault));
        assert_bytes_equal(buf_bytes(&back), bytes_of(data, len));
        buf_deinit(&back);
        json_object_put(again);
        json_object_put(object);
    }
}

static void merges_objects_and_replaces_the_rest(void **state)
{
    (void)state;
    struct json_object *target = parse("{\"a\":{\"x\":1,\"y\":2},\"b\":[1,2],\"c\":1,\"d\":1}");
    struct json_object *patch = parse("{\"a\":{\"y\":null,\"z\":3},\"b\":[3],\"c\":{\"n\":null}}");
    jsonx_merge(target, patch);
    json_object_put(patch);
    jsonx_set_real(target, "e", 2.0 / 3);
    jsonx_set_real(target, "f", NAN);
    assert_bytes_equal(
        jsonx_print(target),
        BYTES("{\"a\":{\"x\":1,\"z\":3},\"b\":[3],\"c\":{},\"d\":1,\"e\":0.667,\"f\":null}"));
    json_object_put(target);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(syntax_errors_name_their_place),
        cmocka_unit_test(numbers_must_be_whole_and_in_range),
        cmocka_unit_test(faults_name_the_field),
        cmocka_unit_test(any_payload_survives_printing),
        cmocka_unit_test(merges_objects_and_replaces_the_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
