#include "proto-ipc/query/template.h"

#include "common/testing/test_random.h"
#include "common/text/jsonx.h"
#include "proto-ipc/query/test_rule.h"

#define RULE "SELECT payload.v, payload.n, topic, substr(topic, 6) AS rest FROM '#'"

/* The text, or the fault; released with free(). */
static char *render(enum query_format format, const char *source, struct bytes payload)
{
    struct test_rule rule;
    struct query_template template = { 0 };
    struct buf out = { 0 };
    assert_int_equal(test_rule_run(&rule, RULE, test_message(payload)), QUERY_ROW);
    bool done = query_template_compile(&template, source, format, &rule.query, &rule.fault) &&
                query_template_render(&template, &rule.row, &out, &rule.fault);
    char *result = bytes_dup(done ? buf_bytes(&out) : bytes_str(rule.fault.message));
    buf_deinit(&out);
    query_template_deinit(&template);
    test_rule_end(&rule);
    return result;
}

static void test_formats(void **state)
{
    (void)state;
    static const struct {
        enum query_format format;
        const char *source;
        const char *v; /* as JSON; n is 2 */
        const char *expected;
    } cases[] = {
        { FORMAT_JSON, "{\"text\": \"\\\"${v}\\\" $5\", \"v\": ${V}}", "\"a\\\"\\n\"",
          "{\"text\": \"\\\"a\\\"\\n\\\" $5\", \"v\": \"a\\\"\\n\"}" },
        { FORMAT_JSON, "[${v}, \"${v}\"]", "{\"a\": true}",
          "[{\"a\":true}, \"{\\\"a\\\":true}\"]" },
        { FORMAT_JSON, "\uFEFF[${v}, \"${v}\"]\r\n", "null", "[null, \"\"]\r\n" },
        { FORMAT_JSON, "[\"\\${v}\"]", "1",
          "at line 1, column 4: a placeholder cannot follow a backslash" },
        { FORMAT_TEXT, "${v}${n}", "\"${n}\"", "${n}2" },
        { FORMAT_TEXT, "a\n ${w}", "1", "at line 2, column 2: the SELECT has no column w" },
        { FORMAT_TEXT, "${v", "1", "at line 1, column 1: this ${ is never closed" },
        { FORMAT_FORM, "a=${v}&b=1", "\"x&b=é +\"", "a=x%26b%3D%C3%A9%20%2B&b=1" },
        { FORMAT_URL, "/a/${v}?q", "\"../x?y#z@\"", "/a/..%2Fx%3Fy%23z%40?q" },
        { FORMAT_URL, "/a/${v}/b", "\"..\"", "${v} is . or .., which would lead to another path" },
        { FORMAT_URL, "/a/${v}", "null", "${v} is NULL" },
        { FORMAT_HEADER, "${v}", "\"a\\r\\nX-Admin: 1\"",
          "${v} holds a control character, which a header cannot" },
        { FORMAT_TOPIC, "${v}/${topic}/${rest}", "\"$SYS/#+%\"",
          "%24SYS%2F%23%2B%25/room/7/temp/7/temp" },
        { FORMAT_TOPIC, "${v}", "\"\"", "the topic is empty, or longer than 65535 bytes" },
        { FORMAT_INFLUX, "m\\ x,t=${v},k=1 a=${v},b=${n}i,c=\"<${v}>\" ${n}000\r\n", "\"a b,c=d\"",
          "m\\ x,t=a\\ b\\,c\\=d,k=1 a=\"a b,c=d\",b=2i,c=\"<a b,c=d>\" 2000" },
        { FORMAT_INFLUX, "m,t=${v} a=${v},b=${n} ${v}", "null", "m b=2" },
        { FORMAT_INFLUX, "m,t=${v} a=${v}", "\"\"", "m a=\"\"" },
        { FORMAT_INFLUX, "m a=${v}", "true", "m a=true" },
        { FORMAT_INFLUX, "m a=${v}", "\"\\\"\\\\\\nm b=1\"", "m a=\"\\\"\\\\\\nm b=1\"" },
        { FORMAT_INFLUX, "m a=${v}", "null", "every field of the line is NULL" },
        { FORMAT_INFLUX, "m a=${v}i", "\"1,b=2\"", "${v} is not a number" },
        { FORMAT_INFLUX, "${v} a=1", "\"#\"",
          "${v} starts with #, which would make the line a comment" },
        { FORMAT_INFLUX, "m,t=${v} a=1", "\"x\\\\\"",
          "${v} holds \\, \" or a control character, which a name in the line protocol cannot" },
        { FORMAT_INFLUX, "m a=1\nm b=1", "1",
          "at line 1, column 6: the template must be one line" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        char *payload = mem_printf("{\"v\": %s, \"n\": 2}", cases[i].v);
        char *result = render(cases[i].format, cases[i].source, bytes_str(payload));
        assert_string_equal(result, cases[i].expected);
        free(result);
        free(payload);
    }
}

static void test_templates_that_do_not_fit_their_format(void **state)
{
    (void)state;
    static const char *const json[] = { "{\"a\": ${v}${v}}", "[-${v}]", "[\"\\u00${v}\"]",
                                        "{${v}: 1}", "text ${v}" };
    static const char *const influx[] = {
        "m",         "m,t=1",   "m a",     "m a=",       "m,t a=1", "m  a=1",  "m a=\"x",
        "m a=1 2 3", "m \"a=1", "m a=1\"", "m a=\"x\"y", "m a=b=1", ",t=1 a=1"
    };
    for (size_t i = 0; i < ARRAY_LEN(json) + ARRAY_LEN(influx); i++) {
        bool is_json = i < ARRAY_LEN(json);
        char *result = render(is_json ? FORMAT_JSON : FORMAT_INFLUX,
                              is_json ? json[i] : influx[i - ARRAY_LEN(json)], BYTES("{\"v\": 1}"));
        assert_non_null(strstr(result, "line 1, column"));
        free(result);
    }
}

static void test_any_text_comes_out_of_json_as_it_went_in(void **state)
{
    (void)state;
    static const char *const pieces[] = { "\"", "\\",      "\n", "\x01", "${v}",      "}",
                                          "é",  "\\u0022", "/",  ",",    "\U0001F600" };
    test_random_seed(21);
    for (int i = 0; i < 200; i++) {
        struct buf text = { 0 };
        for (uint32_t left = test_random_below(8); left; left--)
            buf_append(&text, bytes_str(pieces[test_random_below(ARRAY_LEN(pieces))]));
        struct json_object *payload = json_object_new_object();
        jsonx_set_bytes(payload, "v", buf_bytes(&text));
        char *result = render(FORMAT_JSON, "[${v}, \"${v}\"]", jsonx_print(payload));
        struct fault fault;
        struct json_object *read = jsonx_parse(bytes_str(result), &fault);
        assert_int_equal(json_object_array_length(read), 2);
        for (size_t j = 0; j < 2; j++)
            assert_true(
                json_object_equal(json_object_array_get_idx(read, j), jsonx_get(payload, "v")));
        json_object_put(read);
        json_object_put(payload);
        free(result);
        buf_deinit(&text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_formats),
        cmocka_unit_test(test_templates_that_do_not_fit_their_format),
        cmocka_unit_test(test_any_text_comes_out_of_json_as_it_went_in),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
