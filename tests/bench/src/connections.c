/* Loads without messages: what it costs to hold connections, and to take them. */
#include <inttypes.h>

#include "tests/bench/src/fleet.h"
#include "tests/bench/src/loads.h"

static const struct client_handler silent = { 0 };

static void hold(struct run *run, const struct sample *empty)
{
    const struct options *options = run->options;
    struct sample from = run_sample(run);
    uint64_t end_ns = from.time_ns + (uint64_t)(options->duration_s * NS_PER_S);
    while (!run->failed && uv_hrtime() < end_ns) {
        run_show(run, "holding", options->clients);
        run_turn(run);
    }
    struct sample to = run_sample(run);
    jsonx_set_int(run->result, "connections", options->clients);
    run_report_cost(run, &from, &to, 0, "Connection");
    run_report_memory(run, empty, &to, options->clients, "Connection");
}

void load_idle(struct run *run)
{
    const struct options *options = run->options;
    struct fleet *fleet = fleet_new(run, options->clients, 0, &silent, NULL);
    struct sample empty = run_sample(run);
    if (fleet_connect(fleet, FLEET_GENTLY)) {
        for (uint32_t i = 0; i < options->clients; i++)
            fleet_subscribe(fleet, i, "%s/%" PRIu32, options->prefix, i);
        if (fleet_await_subscriptions(fleet))
            hold(run, &empty);
    }
    fleet_free(fleet);
}

void load_storm(struct run *run)
{
    uint32_t count = run->options->clients;
    struct fleet *fleet = fleet_new(run, count, count, &silent, NULL);
    struct sample from = run_sample(run);
    uint32_t rate = run->options->rate;
    if (rate ? fleet_connect_evenly(fleet, rate) : fleet_connect(fleet, count)) {
        struct sample to = run_sample(run);
        jsonx_set_int(run->result, "connections", count);
        run_report_cost(run, &from, &to, count, "Connection");
        fleet_report_logins(fleet);
    }
    fleet_free(fleet);
}
