#include "adminsrv/http/error.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "common/base/buf.h"
#include "common/base/mem.h"
#include "common/testing/test_random.h"
#include "common/text/jsonx.h"

static const struct {
    const char *reason;
    const char *wording;
} errors[] = {
#define WORDING(reason, wording) { reason, wording },
#include "adminsrv/http/errors.def"
#undef WORDING
};

static const char *text_of(struct json_object *object, const char *key)
{
    return json_object_get_string(jsonx_get(object, key));
}

static void assert_error(enum fault_code code, const char *message, const char *field,
                         const char *problem, const char *reason)
{
    struct fault fault;
    fault_format(&fault, code, "%s", message);
    struct json_object *error = adm_error_to_json(&fault);
    assert_string_equal(text_of(error, "message"), message);
    assert_string_equal(text_of(error, "field"), field);
    assert_string_equal(text_of(error, "problem"), problem);
    assert_string_equal(text_of(error, "reason"), reason);
    json_object_put(error);
}

static void only_a_path_in_the_request_is_a_field(void **state)
{
    (void)state;
    assert_error(FAULT_INVALID_INPUT, "mqttAuth: sql.dsn: is odd", "mqttAuth.sql.dsn", "is odd",
                 "invalid_input");
    assert_error(FAULT_INVALID_INPUT, "body: line 1, column 2: x: y", "", "line 1, column 2: x: y",
                 "bad_json");
    assert_error(FAULT_UNAVAILABLE, "admin.db: is full", "", "admin.db: is full", "unavailable");
    assert_error(FAULT_INVALID_INPUT, "two words: is required", "", "two words: is required",
                 "invalid_input");
    assert_error(FAULT_INVALID_INPUT, "", "", "", "invalid_input");
}

/* Only a name is the user's own text; it may look like any part of a message. */
static const char *random_value(const char *name)
{
    static const char *const names[] = { "", "a: b", "\" exists already", "{name}", "日本" };
    static const char *const numbers[] = { "0", "8", "65535" };
    return strcmp(name, "name") == 0 ? names[test_random_below(ARRAY_LEN(names))]
                                     : numbers[test_random_below(ARRAY_LEN(numbers))];
}

static void each_wording_gives_back_its_reason_and_values(void **state)
{
    (void)state;
    for (size_t round = 0; round < 20 * ARRAY_LEN(errors); round++) {
        struct json_object *values = json_object_new_object();
        struct buf text = { 0 };
        for (const char *at = errors[round % ARRAY_LEN(errors)].wording; *at; at++) {
            if (*at != '{') {
                buf_printf(&text, "%c", *at);
                continue;
            }
            char *name = bytes_dup(bytes_of(at + 1, strcspn(at + 1, "}")));
            jsonx_set_text(values, name, random_value(name));
            buf_printf(&text, "%s", text_of(values, name));
            at += strlen(name) + 1;
            free(name);
        }
        struct fault fault;
        fault_format(&fault, FAULT_INVALID_INPUT, "acl[2].filter: %.*s",
                     BYTES_ARG(buf_bytes(&text)));
        struct json_object *error = adm_error_to_json(&fault);
        assert_string_equal(text_of(error, "reason"), errors[round % ARRAY_LEN(errors)].reason);
        assert_string_equal(text_of(error, "field"), "acl[2].filter");
        assert_true(json_object_equal(jsonx_get(error, "values"), values));
        json_object_put(error);
        json_object_put(values);
        buf_deinit(&text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_path_in_the_request_is_a_field),
        cmocka_unit_test(each_wording_gives_back_its_reason_and_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
