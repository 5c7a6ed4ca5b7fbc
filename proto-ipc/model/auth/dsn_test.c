#include "proto-ipc/model/auth/dsn.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "common/base/mem.h"
#include "common/testing/test_random.h"

static void the_forms_of_the_go_driver_are_read(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "/", "||127.0.0.1|3306|" },
        { "mqtt:mqttpass@tcp(127.0.0.1:3306)/mqtt", "mqtt|mqttpass|127.0.0.1|3306|mqtt" },
        { "u@tcp(db.example)/a%2Fb", "u||db.example|3306|a/b" },
        { "u:p%41@tcp([::1]:3307)/d?parseTime=true&loc=Asia%2FTokyo", "u|p%41|::1|3307|d" },
        { "u:p@(:3307)/d", "u|p|127.0.0.1|3307|d" },
        { "u:p@unix(/run/db.sock)/d", "u|p|/run/db.sock|0|d" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct dsn dsn;
        struct fault fault;
        assert_true(dsn_parse(&dsn, cases[i][0], &fault));
        char *got = mem_printf("%s|%s|%s|%u|%s", dsn.user, dsn.password,
                               dsn.host ? dsn.host : dsn.socket, dsn.port, dsn.database);
        assert_string_equal(got, cases[i][1]);
        free(got);
        dsn_deinit(&dsn);
    }
}

static void parameters_are_read(void **state)
{
    (void)state;
    struct dsn dsn;
    struct fault fault;
    assert_true(dsn_parse(
        &dsn,
        "/d?tls=skip-verify&timeout=1m1.5s&readTimeout=10ms&writeTimeout=0&charset=latin1,utf8",
        &fault));
    assert_int_equal(dsn.tls, DSN_TLS_UNVERIFIED);
    assert_int_equal(dsn.connect_timeout_s, 62);
    assert_int_equal(dsn.read_timeout_s, 1);
    assert_int_equal(dsn.write_timeout_s, 0);
    assert_string_equal(dsn.charset, "latin1");
    dsn_deinit(&dsn);
}

static void only_another_machine_is_verified_by_default(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        enum dsn_tls tls;
    } cases[] = {
        { "/d", DSN_TLS_OFF },
        { "tcp(127.0.0.1:3306)/d", DSN_TLS_OFF },
        { "tcp(127.0.1.1)/d", DSN_TLS_OFF },
        { "tcp(LocalHost)/d", DSN_TLS_OFF },
        { "tcp([::1])/d", DSN_TLS_OFF },
        { "unix(/run/db.sock)/d", DSN_TLS_OFF },
        { "tcp(db.example)/d?tls=false", DSN_TLS_OFF },
        { "tcp(db.example)/d?timeout=5s", DSN_TLS_VERIFIED },
        { "tcp(localhost.example)/d", DSN_TLS_VERIFIED },
        { "tcp(127.0.0.1.example)/d", DSN_TLS_VERIFIED },
        { "(192.0.2.1:3306)/d", DSN_TLS_VERIFIED },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct dsn dsn;
        struct fault fault;
        if (!dsn_parse(&dsn, cases[i].text, &fault) || dsn.tls != cases[i].tls)
            fail_msg("%s", cases[i].text);
        dsn_deinit(&dsn);
    }
}

static void mistakes_are_refused_without_quoting_the_password(void **state)
{
    (void)state;
    static const char *const cases[] = {
        "u:hunter2@tcp(h)",
        "u:hunter2@h:3306/d",
        "u:hunter2@tcp(h/d",
        "u:hunter2@tcp(h:0)/d",
        "u:hunter2@tcp(h:65536)/d",
        "u:hunter2@tcp(::1)/d",
        "u:hunter2@tcp([::1)/d",
        "u:hunter2@unix()/d",
        "u:hunter2@/d%2",
        "u:hunter2@/d%00",
        "u:hunter2@/d?tsl=true",
        "u:hunter2@/d?tls=yes",
        "u:hunter2@/d?timeout=5",
        "u:hunter2@/d?timeout=-1s",
        "u:hunter2@/d?collation=a;b",
        "u:hunter2@tcp(h)/d?loc=a/b",
        "mysql://u:hunter2@h:3306/d",
        "u:x/y?hunter2@tcp(h)",
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct dsn dsn;
        struct fault fault;
        if (dsn_parse(&dsn, cases[i], &fault) || strstr(fault.message, "hunter2"))
            fail_msg("%s", cases[i]);
    }
}

static void any_password_comes_through_and_any_text_is_safe(void **state)
{
    (void)state;
    static const char alphabet[] = "a1:@/?%()[]&= ";
    test_random_seed(1);
    for (unsigned round = 0; round < 20000; round++) {
        char noise[12] = "";
        for (size_t i = test_random_below(sizeof noise); i-- > 0;)
            noise[i] = alphabet[test_random_below(strlen(alphabet))];
        struct dsn dsn;
        struct fault fault;
        char *text = mem_printf("u:%s@tcp(h)/d", noise);
        assert_true(dsn_parse(&dsn, text, &fault));
        assert_string_equal(dsn.password, noise);
        dsn_deinit(&dsn);
        free(text);

        text = mem_printf(round % 2 ? "tcp(%s)/d" : "/%s", noise);
        if (dsn_parse(&dsn, text, &fault))
            assert_true(dsn.host[0] && dsn.port);
        dsn_deinit(&dsn);
        free(text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_forms_of_the_go_driver_are_read),
        cmocka_unit_test(parameters_are_read),
        cmocka_unit_test(only_another_machine_is_verified_by_default),
        cmocka_unit_test(mistakes_are_refused_without_quoting_the_password),
        cmocka_unit_test(any_password_comes_through_and_any_text_is_safe),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
