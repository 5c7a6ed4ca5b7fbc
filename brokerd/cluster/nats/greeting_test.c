#include "brokerd/cluster/nats/greeting.h"

#include <stdlib.h>

#include "common/base/mem.h"
#include "common/testing/test_cmocka.h"

#define FIT "\"jetstream\":true,\"cluster\":\"c\",\"max_payload\":1048576"

static struct bk_greeting greeting;
static struct fault fault;

static void versions_are_compared_by_number(void **state)
{
    (void)state;
    static const struct {
        const char *version;
        bool fit;
    } cases[] = {
        { "2.10.27", true },  { "2.10.100", true }, { "2.11.0-RC.1", true }, { "3.0.0", true },
        { "2.10.26", false }, { "2.10.3", false },  { "2.9.30", false },     { "2.10", false },
        { "1.99.99", false }, { "", false },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        char *line = mem_printf("INFO {\"version\":\"%s\"," FIT "} \r", cases[i].version);
        assert_int_equal(bk_greeting_check(bytes_str(line), &greeting, &fault), cases[i].fit);
        assert_string_equal(greeting.version, cases[i].version);
        free(line);
    }
}

static void a_refusal_has_its_remedy(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "", "is no NATS server" },
        { "SSH-2.0", "is no NATS server" },
        { "INFO []", "is no NATS server" },
        { "INFO {\"version\":\"2.11.0\",\"tls_required\":true," FIT "}", "wants TLS" },
        { "INFO "
          "{\"version\":\"2.11.0\",\"jetstream\":true,\"cluster\":\"c\",\"max_payload\":65536}",
          "set its max_payload" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        assert_false(bk_greeting_check(bytes_str(cases[i][0]), &greeting, &fault));
        assert_int_equal(fault.code, FAULT_FORBIDDEN);
        assert_contains(fault.message, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(versions_are_compared_by_number),
        cmocka_unit_test(a_refusal_has_its_remedy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
