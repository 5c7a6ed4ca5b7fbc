#include "common/mqtt/properties.h"
#include "common/testing/test_random.h"
#include "proto-ipc/query/functions.h"
#include "proto-ipc/query/test_rule.h"

/* expected is the row as JSON, "" for none, or the fault. */
static void check_rule(const char *sql, struct query_message message, const char *expected)
{
    struct test_rule rule;
    struct buf text = { 0 };
    enum query_outcome outcome = test_rule_run(&rule, sql, message);
    if (outcome == QUERY_ROW)
        query_put_json_row(&text, &rule.row);
    buf_printf(&text, "%s", outcome == QUERY_FAILED ? rule.fault.message : "");
    if (strcmp((const char *)text.ptr, expected) != 0)
        fail_msg("%.300s gave %.300s, not %s", sql, text.ptr, expected);
    buf_deinit(&text);
    test_rule_end(&rule);
}

static void check_value(const char *expression, struct bytes payload, const char *expected)
{
    char *sql = mem_printf("SELECT %s AS v FROM '#'", expression);
    char *row = mem_printf("{\"v\":%s}", expected);
    check_rule(sql, test_message(payload), row);
    free(row);
    free(sql);
}

static void test_a_threshold(void **state)
{
    (void)state;
    const char *sql = "SELECT payload.temp AS temp, topic, clientid FROM \"room/+\" WHERE "
                      "payload.temp > 30";
    check_rule(sql, test_message(BYTES("{\"temp\": 31.5}")),
               "{\"temp\":31.5,\"topic\":\"room/7/temp\",\"clientid\":\"c1\"}");
    static const char *const below[] = { "{\"temp\": 30}",
                                         "{\"temp\": \"5\"}",
                                         "{\"temp\": \"50\"}",
                                         "{\"temp\": true}",
                                         "{\"temp\": [40]}",
                                         "{\"temp\": null}",
                                         "{}",
                                         "{\"temp\": 40",
                                         "{temp: 40}",
                                         "40",
                                         "",
                                         "\xff\xfe" };
    for (size_t i = 0; i < ARRAY_LEN(below); i++)
        check_rule(sql, test_message(bytes_str(below[i])), "");
}

static void test_the_bare_payload(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "21.5", "21.5" },
        { "21.5\r\n", "21.5" },
        { "\uFEFF21.5", "21.5" },
        { "-3", "-3" },
        { "true", "true" },
        { "null", "null" },
        { "ON", "\"ON\"" },
        { "\"ON\"", "\"ON\"" },
        { "007", "\"007\"" },
        { "21,5", "\"21,5\"" },
        { "", "\"\"" },
        { "\xff\x01", "\"/wE=\"" },
        { "1e999", "null" },
        { "{\"a\": [1, false]}", "{\"a\":[1,false]}" },
        { "9007199254740993", "9007199254740993" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        check_value("payload", bytes_str(cases[i][0]), cases[i][1]);
    check_value("payload", BYTES("1\0002"), "\"MQAy\"");
    check_value("payload", BYTES("1\0"), "\"MQA=\"");
    check_value("payload.a", BYTES("{\"a\": 1}\0"), "1");
    check_value("payload_text", BYTES("21.50"), "\"21.50\"");
    check_value("payload_text", BYTES("\xff"), "null");
    check_value("hex(payload_bytes)", BYTES("1\xff"), "\"31FF\"");
}

static void test_expressions(void **state)
{
    (void)state;
    struct bytes payload =
        BYTES("{\"n\": 215, \"r\": 0.1, \"s\": \"5\", \"w\": \"n/a\", \"on\": true, \"off\": false,"
              " \"list\": [1, {\"x\": 2}, 3], \"a.b\": 1, \"from\": 2, \"\\u6e29\\u5EA6\": 3, "
              "\"m\\/s\": 4,"
              " \"odd\": \"a\\u0000b\\ud800\\ud83d\\ude00\\\\u0041\\u0022\\n\"}");
    static const char *const cases[][2] = {
        { "payload.on", "true" },
        { "coalesce(payload.none, payload.off)", "false" },
        { "CASE WHEN payload.n > 1 THEN payload.on END", "true" },
        { "CASE payload.s WHEN 5 THEN 'number' WHEN '5' THEN 'text' END", "\"text\"" },
        { "payload.on = true AND payload.on <> 1 AND NOT payload.off", "true" },
        { "payload.n > 200", "true" },
        { "payload.s > 3", "null" },
        { "NOT payload.s > 3", "null" },
        { "payload.s > payload.n", "null" },
        { "payload.w > payload.s", "true" },
        { "payload.r < payload.n", "true" },
        { "payload.s = 5", "false" },
        { "CAST(payload.s AS INT) = payload.s", "false" },
        { "CAST(payload.s AS REAL) + 1", "6" },
        { "CAST(payload.w AS REAL)", "null" },
        { "CAST(payload.on AS INTEGER)", "1" },
        { "CAST(payload.r AS TEXT)", "\"0.1\"" },
        { "payload.w * 1.8 + 32", "null" },
        { "round(payload.w)", "null" },
        { "payload.n / 10", "21.5" },
        { "payload.n / 0", "null" },
        { "7.5 % 2 + payload.n % 100", "16.5" },
        { "1 - -2 * 3 - (4 - 5)", "8" },
        { "payload.r + 0.2", "0.30000000000000004" },
        { "round(payload.n / 7, 2)", "30.71" },
        { "max(1, payload.n, 3) + min(2, floor(1.5))", "216" },
        { "payload.list[1] + payload.list[2].x + payload.list[-1]", "6" },
        { "abs(-1) + ceil(1.5) + sqrt(9) + power(2, 2) + ln(exp(0))", "10" },
        { "nullif(lower(trim(' A ')), 'b')", "\"a\"" },
        { "payload.list[2]", "{\"x\":2}" },
        { "payload.list[4]", "null" },
        { "payload.\"a.b\" + payload.from + payload.温度 + payload.'m/s'", "10" },
        { "payload.odd", "\"a\uFFFDb\uFFFD\U0001F600\\\\u0041\\\"\\n\"" },
        { "payload.n BETWEEN 215 AND 300 AND payload.n NOT BETWEEN 1 AND 2", "true" },
        { "payload.s BETWEEN 1 AND 9", "null" },
        { "payload.s IN (4, 5, 6)", "false" },
        { "payload.s NOT IN ('4', '5', '6')", "false" },
        { "payload.none IS NULL AND is_not_null(payload.off) AND payload.off IS FALSE", "true" },
        { "topic LIKE 'ROOM/_/%' AND topic =~ 'room/+/#' AND NOT topic =~ 'room/+'", "true" },
        { "'it''s ' || payload.n + 1 || payload.on", "\"it's 216true\"" },
        { "concat(topic(1), '-', topic(2), upper(topic(3)))", "\"room-7TEMP\"" },
        { "topic(4)", "null" },
        { "topic() = topic AND clientid() = 'c1'", "true" },
        { "split_part('a--b--', '--', 2) || '|' || split_part('a--b--', '--', 3)", "\"b|\"" },
        { "replace(substr(topic, 6), '/', '.')", "\"7.temp\"" },
        { "base64_encode(payload.s)", "\"NQ==\"" },
        { "id", "\"018bcfe5687b0000000000ff456789ab\"" },
        { "time", "\"2023-11-14T22:13:20.123Z\"" },
        { "to_time(timestamp + 1000)", "\"2023-11-14T22:13:21.123Z\"" },
        { "to_time(-1)", "null" },
        { "strftime('%H:%M', time)", "\"22:13\"" },
        { "username", "null" },
        { "retain", "false" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        check_value(cases[i][0], payload, cases[i][1]);
}

static void test_columns_and_properties(void **state)
{
    (void)state;
    struct buf properties = { 0 };
    struct buf attributes = { 0 };
    mqtt_add_value(&properties, MQTT_PROP_CONTENT_TYPE, BYTES("text/csv"));
    mqtt_add_user_property(&properties, BYTES("unit"), BYTES("C"));
    mqtt_add_user_property(&attributes, BYTES("tenant"), BYTES("acme"));
    struct query_message message = test_message(BYTES("{\"id\": 4, \"a\": {\"Temp\": 2}}"));
    message.properties = buf_bytes(&properties);
    message.attributes = buf_bytes(&attributes);
    check_rule(
        "\uFEFFselect user_properties.unit, pub_props.'User-Property'.unit AS \"a b\", -- c\r\n"
        "client_attrs.Tenant,\u00A0client_attrs.none, /* d */ CONTENT_TYPE from '#';",
        message,
        "{\"unit\":\"C\",\"a b\":\"C\",\"Tenant\":\"acme\",\"none\":null,"
        "\"content_type\":\"text/csv\"}");
    check_rule("SELECT payload.id, payload.a.Temp + 1 AS t FROM '#' WHERE id = 4 AND t * 2 = 6",
               message, "{\"id\":4,\"t\":3}");
    check_rule("SELECT *, retain FROM 'a', 'b' WHERE payload.id", message,
               "{\"id\":\"018bcfe5687b0000000000ff456789ab\",\"time\":\"2023-11-14T22:13:20.123Z\","
               "\"topic\":\"room/7/temp\",\"clientid\":\"c1\",\"username\":null,\"qos\":1,"
               "\"payload\":{\"id\":4,\"a\":{\"Temp\":2}},\"retain\":false}");
    buf_deinit(&properties);
    buf_deinit(&attributes);
}

static void check_refusal(const char *sql, const char *expected)
{
    struct query query = { 0 };
    struct fault fault;
    if (query_translate(&query, sql, &fault))
        fail_msg("%.300s was accepted", sql);
    if (!strstr(fault.message, expected))
        fail_msg("%.300s: %s", sql, fault.message);
    query_deinit(&query);
}

static void test_refusals(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "", "line 1, column 1: expected SELECT, but found the end" },
        { "SELECT topic\r\nFROM 'a'\r\nWHERE 温度 > 30",
          "line 3, column 7: 温度 is not a field; a member of the payload reads payload.温度" },
        { "SELECT payload.温 x FROM 'a'", "line 1, column 18: expected AS, a comma or FROM" },
        { "SELECT topic, FROM 'a'", "column 15: expected a value, but found FROM" },
        { "SELECT topic FROM a", "column 19: expected a topic filter in quotes" },
        { "SELECT topic FROM 'a/#/b'", "column 19: in a topic filter" },
        { "SELECT topic FROM \u201Ca\u201D", "column 19: this is a typographic quote" },
        { "SELECT topic FROM 'a", "column 19: this quote is never closed" },
        { "SELECT topic FROM '$events/client_connected'", "presence is under $SYS/brokers/" },
        { "SELECT topic FROM 'a' WHERE clientid = \"c\"", "text goes in single quotes" },
        { "SELECT topic FROM 'a' WHERE qos = NULL", "write IS NULL" },
        { "SELECT topic FROM 'a' WHERE 1 < qos < 2", "column 37: expected the end of the rule" },
        { "SELECT topic + 'x' AS v FROM 'a'", "column 8: this is text; join texts with ||" },
        { "SELECT qos + 1 FROM 'a'", "column 8: this column needs a name" },
        { "SELECT payload.a[1] FROM 'a'", "column 8: this column needs a name" },
        { "SELECT payload.a[0] AS v FROM 'a'", "first item is [1]" },
        { "SELECT topic, payload.Topic FROM 'a'", "column 15: there is a column Topic already" },
        { "SELECT topic, * FROM 'a'", "column 15: * stands for" },
        { "SELECT round() AS v FROM 'a'", "expected a value" },
        { "SELECT abs(1, 2) AS v FROM 'a'", "expected ), but found ," },
        /* No way to a file, a table or a loop. */
        { "SELECT load_extension('x') AS v FROM 'a'", "there is no function load_extension" },
        { "SELECT zeroblob(1000000000) AS v FROM 'a'", "there is no function zeroblob" },
        { "SELECT (SELECT name FROM sqlite_master) AS v FROM 'a'", "but found SELECT" },
        { "SELECT topic FROM 'a' WHERE 1 IN sqlite_master", "expected (" },
        { "SELECT topic FROM 'a'; ATTACH 'x' AS y", "but found ATTACH" },
        { "WITH RECURSIVE r AS (SELECT 1) SELECT topic FROM 'a'", "expected SELECT" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        check_refusal(cases[i][0], cases[i][1]);
}

static char *repeated(const char *head, const char *part, size_t count, const char *tail)
{
    struct buf text = { 0 };
    buf_printf(&text, "%s", head);
    while (count--)
        buf_append(&text, bytes_str(part));
    buf_printf(&text, "%s", tail);
    return (char *)text.ptr;
}

static void test_rules_past_the_limits(void **state)
{
    (void)state;
    char *rules[] = { repeated("SELECT ", "(", 500, ""), repeated("SELECT ", "- ", 500, ""),
                      repeated("SELECT 1", "+1", 1500, " AS v FROM 'a'") };
    check_refusal(rules[0], "nested too deeply");
    check_refusal(rules[1], "nested too deeply");
    check_refusal(rules[2], "at most 2000 words and signs");
    for (size_t i = 0; i < ARRAY_LEN(rules); i++)
        free(rules[i]);

    char *nested = repeated("SELECT ", "(", 22, "payload.a");
    char *doubling = repeated(nested, " BETWEEN 1 AND 2)", 22, " AS v FROM 'a'");
    check_refusal(doubling, "too complex");
    free(doubling);
    free(nested);
}

/* `tests/bench/run sinks` measures how soon. */
static void test_runaway_rules_are_stopped(void **state)
{
    (void)state;
    static const char *const stopped = "the rule was stopped: it works through too much text";
    char *text = repeated("", "a", QUERY_MAX_PAYLOAD_BYTES, "");
    char *array = repeated("[", "1,", QUERY_MAX_PAYLOAD_BYTES / 2 - 2, "1]");
    char *searches = repeated("SELECT qos FROM '#' WHERE ", "instr(payload, 'b') OR ", 50, "0");
    char *members = repeated("SELECT qos FROM '#' WHERE ", "payload[-1] = 2 OR ", 50, "0");
    struct query_message message = test_message(bytes_str(text));
    check_rule(searches, message, stopped);
    check_rule("SELECT qos FROM '#' WHERE payload LIKE '%aaaaaaaaaab'", message, stopped);
    check_rule("SELECT instr(payload, payload) AS v FROM '#'", message,
               "a pattern or a replacement is over 256 bytes long");
    check_rule("SELECT replace(payload, 'a', 'aaa') AS v FROM '#'", message,
               "the rule made a text of over 2 MiB");
    check_rule(members, test_message(bytes_str(array)), stopped);
    check_rule("SELECT length(payload) AS v FROM '#'", message, "{\"v\":1048576}");

    message.payload.len++;
    check_rule("SELECT payload.a FROM '#'", message, QUERY_PAYLOAD_TOO_LARGE);
    check_rule("SELECT payload_bytes FROM '#'", message, QUERY_PAYLOAD_TOO_LARGE);
    check_rule("SELECT qos FROM '#'", message, "{\"qos\":1}");
    free(members);
    free(searches);
    free(array);
    free(text);
}

static void test_sqlite_refuses_what_no_translation_makes(void **state)
{
    (void)state;
    static const char *const statements[] = {
        "SELECT load_extension('x')",
        "SELECT zeroblob(9)",
        "SELECT printf('%9c', 'x')",
        "SELECT 'a' GLOB '*'",
        "SELECT name FROM sqlite_schema",
        "SELECT 1 FROM sqlite_schema",
        "SELECT 1 FROM json_each('[1]')",
        "WITH RECURSIVE r AS (SELECT 1 UNION ALL SELECT 1 FROM r) SELECT 1 FROM r",
        "ATTACH ':memory:' AS other",
        "CREATE TABLE t (a)",
        "PRAGMA temp_store = FILE",
    };
    for (size_t i = 0; i < ARRAY_LEN(statements); i++) {
        struct fault fault;
        if (query_evaluator_new(&(struct query){ .sql = (char *)statements[i] }, &fault))
            fail_msg("%s is allowed", statements[i]);
        if (!strstr(fault.message, "not authorized") && !strstr(fault.message, "prohibited") &&
            !strstr(fault.message, "vtable constructor failed"))
            fail_msg("%s: %s", statements[i], fault.message);
    }
}

/* Writes a random sum or product with only the parentheses that it needs, and returns its value. */
static double random_arithmetic(struct buf *sql, int depth, int least_level)
{
    if (!depth || !test_random_below(4)) {
        uint32_t value = 1 + test_random_below(3);
        buf_printf(sql, test_random_below(2) ? "%u" : "payload.n%u", value);
        return value;
    }
    char sign = "+-*/"[test_random_below(4)];
    int level = sign == '+' || sign == '-' ? 1 : 2;
    buf_printf(sql, level < least_level ? "(" : " ");
    double left = random_arithmetic(sql, depth - 1, level);
    buf_printf(sql, "%c", sign);
    double right = random_arithmetic(sql, sign == '/' ? 0 : depth - 1, level + 1);
    buf_printf(sql, level < least_level ? ")" : " ");
    return sign == '+'   ? left + right
           : sign == '-' ? left - right
           : sign == '*' ? left * right
                         : left / right;
}

static void test_arithmetic_agrees_with_c(void **state)
{
    (void)state;
    test_random_seed(21);
    for (int i = 0; i < 300; i++) {
        struct buf sql = { 0 };
        struct test_rule rule;
        buf_printf(&sql, "SELECT ");
        double expected = random_arithmetic(&sql, 4, 0);
        buf_printf(&sql, " AS v FROM '#'");
        assert_int_equal(test_rule_run(&rule, (const char *)sql.ptr,
                                       test_message(BYTES("{\"n1\": 1, \"n2\": 2, \"n3\": 3.0}"))),
                         QUERY_ROW);
        if (strtod((const char *)rule.row.values[0].text.ptr, NULL) != expected)
            fail_msg("%s is not %.17g", sql.ptr, expected);
        test_rule_end(&rule);
        buf_deinit(&sql);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_threshold),
        cmocka_unit_test(test_the_bare_payload),
        cmocka_unit_test(test_expressions),
        cmocka_unit_test(test_columns_and_properties),
        cmocka_unit_test(test_refusals),
        cmocka_unit_test(test_rules_past_the_limits),
        cmocka_unit_test(test_runaway_rules_are_stopped),
        cmocka_unit_test(test_sqlite_refuses_what_no_translation_makes),
        cmocka_unit_test(test_arithmetic_agrees_with_c),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
