#include "adminsrv/monitor/problems.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

enum { DELAY_MS = 10, ALL_KINDS = 0xffff };

/* Mails what is due, and returns how many. */
static size_t mail(struct adm_problems *problems, bool cleared, int64_t now_ms)
{
    struct adm_problem due[4];
    size_t count = adm_problems_due(problems, cleared, ALL_KINDS, DELAY_MS, now_ms, due, 4);
    for (size_t i = 0; i < count; i++)
        adm_problems_mailed(problems, &due[i], cleared);
    return count;
}

static struct adm_problem bridge(const char *name)
{
    return adm_problem_make(ADM_PROBLEM_BRIDGE_DOWN, name, "%s is down", name);
}

/* Each character is a tick of 5 ms, 'x' with the problem. Returns 'A' for each alert and 'C' for
 * each all-clear. */
static const char *mails_for(const char *ticks)
{
    static char mails[8];
    size_t count = 0;
    struct adm_problems *problems = adm_problems_new();
    for (int64_t now_ms = 0; *ticks; ticks++, now_ms += 5) {
        if (*ticks == 'x')
            adm_problems_report(problems, bridge("a"), now_ms);
        adm_problems_resolve(problems, ADM_PROBLEM_BRIDGE_DOWN, NULL, now_ms);
        if (mail(problems, false, now_ms))
            mails[count++] = 'A';
        if (mail(problems, true, now_ms))
            mails[count++] = 'C';
    }
    adm_problems_free(problems);
    mails[count] = 0;
    return mails;
}

static void one_outage_is_one_alert_and_one_all_clear(void **state)
{
    (void)state;
    assert_string_equal(mails_for("..xx.xx......"), "");
    assert_string_equal(mails_for("..xxxxxxxxxxx"), "A");
    assert_string_equal(mails_for("xxxxxx......."), "AC");
    assert_string_equal(mails_for("xxx.x..xxxx.x....."), "AC");
    assert_string_equal(mails_for("xxx....xxx...."), "ACAC");
}

static void a_problem_that_ends_while_it_is_mailed_gets_its_all_clear(void **state)
{
    (void)state;
    struct adm_problems *problems = adm_problems_new();
    struct adm_problem due;
    adm_problems_report(problems, bridge("a"), 0);
    adm_problems_report(problems, bridge("b"), 15);
    assert_int_equal(adm_problems_due(problems, false, 0, DELAY_MS, 20, &due, 1), 0);
    assert_int_equal(adm_problems_due(problems, false, ALL_KINDS, DELAY_MS, 20, &due, 1), 1);
    adm_problems_resolve(problems, ADM_PROBLEM_BRIDGE_DOWN, "a", 21);
    adm_problems_mailed(problems, &due, false);
    assert_int_equal(mail(problems, true, 40), 1);
    assert_int_equal(mail(problems, false, 40), 1);
    adm_problems_free(problems);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_outage_is_one_alert_and_one_all_clear),
        cmocka_unit_test(a_problem_that_ends_while_it_is_mailed_gets_its_all_clear),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
