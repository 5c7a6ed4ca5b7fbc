#include "brokerd/net/net.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "common/base/mem.h"

static void the_default_follows_cores_and_memory(void **state)
{
    (void)state;
    static const struct {
        unsigned cores;
        unsigned memory_mib;
        unsigned threads;
    } cases[] = {
        { 1, 4096, 0 },  { 2, 4096, 0 }, { 3, 4096, 2 }, { 4, 4096, 3 }, { 9, 4096, 8 },
        { 64, 4096, 8 }, { 4, 0, 3 },    { 64, 256, 4 }, { 64, 63, 0 },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_int_equal(
            bk_net_default_threads(cases[i].cores, (uint64_t)cases[i].memory_mib << 20),
            cases[i].threads);
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(the_default_follows_cores_and_memory) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
