#include "adminsrv/monitor/figures.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#include "common/text/jsonx.h"

/* Messages in a second, or -1 while that is not known. */
static double read_at(struct adm_rate_window *window, int64_t now_s, int64_t uptime_s,
                      int64_t received)
{
    struct json_object *stats = json_object_new_object();
    jsonx_set_int(jsonx_set(stats, "broker", json_object_new_object()), "uptimeSeconds", uptime_s);
    jsonx_set_int(jsonx_set(stats, "messages", json_object_new_object()), "received", received);
    struct json_object *rates = adm_figures_mean_rates(window, stats, now_s * 1000);
    double rate = rates ? json_object_get_double(jsonx_get(rates, "messagesReceived")) : -1;
    json_object_put(rates);
    json_object_put(stats);
    return rate;
}

static void bursts_read_as_their_mean_and_a_restart_begins_anew(void **state)
{
    (void)state;
    struct adm_rate_window window = { 0 };
    assert_true(read_at(&window, 2, 2, 0) < 0);
    for (int64_t now_s = 4; now_s <= 100; now_s += 2) {
        double rate = read_at(&window, now_s, now_s, now_s / 10 * 30);
        assert_true(now_s < 32 || fabs(rate - 3) < 0.01);
    }
    assert_true(read_at(&window, 102, 1, 1000) < 0);
    assert_true(fabs(read_at(&window, 104, 3, 1010) - 5) < 0.01);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bursts_read_as_their_mean_and_a_restart_begins_anew),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
