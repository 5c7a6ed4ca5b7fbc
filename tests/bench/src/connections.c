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
    run_report_count(run, "connections", options->clients);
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
            fleet_subscribe(fleet, i, "%s/%" PRIu32, options->prefix, run->first + i);
        if (fleet_await_subscriptions(fleet))
            hold(run, &empty);
    }
    fleet_free(fleet);
}

static void subscribe_at_once(struct client *client)
{
    struct fleet *const *fleet = fleet_context(client);
    if (*fleet)
        fleet_subscribe(*fleet, client->index, "%s/%" PRIu32, client->run->options->prefix,
                        client->run->first + client->index);
}

void load_storm(struct run *run)
{
    static const struct client_handler handler = { .connected = subscribe_at_once };
    uint32_t count = run->options->clients;
    struct fleet *subscribing = NULL;
    struct fleet *fleet = fleet_new(run, count, count, &handler, &subscribing);
    if (run->options->subscribe)
        subscribing = fleet;
    struct sample from = run_sample(run);
    uint32_t rate = run->options->rate;
    bool connected = rate ? fleet_connect_evenly(fleet, rate) : fleet_connect(fleet, count);
    subscribing = NULL;
    if (connected && fleet_await_subscriptions(fleet)) {
        struct sample to = run_sample(run);
        run_report_count(run, "connections", count);
        run_report_cost(run, &from, &to, count, "Connection");
        fleet_report_logins(fleet);
    }
    fleet_free(fleet);
}
