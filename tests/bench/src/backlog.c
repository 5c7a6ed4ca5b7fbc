/* Backlogs, in two runs, so that the broker can be restarted in between. "fill" leaves --messages
 * waiting for --clients absent sessions, in turn; "drain" has those sessions take them. Each
 * payload starts with its number in its session. */
#include <inttypes.h>
#include <stdlib.h>

#include "tests/bench/src/fleet.h"
#include "tests/bench/src/loads.h"

/* The same in both runs, unlike the tag of any other load. */
enum { TAG = 0xbac10, WINDOW = 4000 };

struct draining {
    struct run *run;
    uint32_t *next; /* for each session */
    uint64_t delivered;
    uint64_t duplicated;
    uint64_t disordered;
};

static void on_message(struct client *client, const struct mqtt_publish *message, uint64_t now_ns)
{
    struct draining *draining = fleet_context(client);
    uint32_t *next = &draining->next[client->index];
    uint32_t number;
    (void)now_ns;
    if (message->payload.len != draining->run->options->size) {
        run_fail(draining->run,
                 "a message has the wrong size: give fill and drain the same options");
        return;
    }
    memcpy(&number, message->payload.ptr, sizeof number);
    if (number < *next) {
        draining->duplicated++;
        return;
    }
    draining->disordered += number > *next;
    draining->delivered++;
    *next = number + 1;
}

static bool keeps_sessions(struct run *run)
{
    run->tag = TAG;
    if (!run->options->persistent || !run->options->keep || !run->options->qos)
        run_fail(run, "this load needs --persistent, --keep and --qos 1 or 2");
    return !run->failed;
}

static bool leave_subscribed(struct run *run)
{
    static const struct client_handler handler = { 0 };
    struct fleet *fleet = fleet_new(run, run->options->clients, 0, &handler, NULL);
    bool connected = fleet_connect(fleet, FLEET_GENTLY);
    for (uint32_t i = 0; connected && i < run->options->clients; i++)
        fleet_subscribe(fleet, i, "%s/%" PRIu32, run->options->prefix, i);
    bool subscribed = connected && fleet_await_subscriptions(fleet);
    fleet_free(fleet);
    return subscribed;
}

static void publish_all(struct run *run, struct client *client)
{
    const struct options *options = run->options;
    uint8_t *payload = mem_zalloc(options->size);
    struct buf topic = { 0 };
    struct patience patience = { 0 };
    for (uint32_t sent = 0; sent - client->unacknowledged < options->messages; run_turn(run)) {
        if (!run_persists(run, &patience, "queued", sent - client->unacknowledged)) {
            run_fail(run, "the broker stopped acknowledging");
            break;
        }
        for (; sent < options->messages && client->unacknowledged < WINDOW &&
               client_can_publish(client);
             sent++) {
            uint32_t number = sent / options->clients;
            topic.len = 0;
            buf_printf(&topic, "%s/%" PRIu32, options->prefix, sent % options->clients);
            memcpy(payload, &number, sizeof number);
            client_publish(client,
                           &(struct mqtt_publish){ .topic = buf_bytes(&topic),
                                                   .payload = bytes_of(payload, options->size),
                                                   .qos = (uint8_t)options->qos });
        }
    }
    buf_deinit(&topic);
    free(payload);
}

void load_fill(struct run *run)
{
    static const struct client_handler handler = { 0 };
    if (!keeps_sessions(run) || !leave_subscribed(run))
        return;
    run->tag = TAG + 1;
    struct fleet *fleet = fleet_new(run, 1, 1, &handler, NULL);
    if (fleet_connect(fleet, 1)) {
        struct sample from = run_sample(run);
        publish_all(run, fleet_client(fleet, 0));
        struct sample to = run_sample(run);
        jsonx_set_int(run->result, "sent", run->options->messages);
        run_report_cost(run, &from, &to, run->options->messages, "Message");
    }
    fleet_free(fleet);
}

void load_drain(struct run *run)
{
    static const struct client_handler handler = { .message = on_message };
    const struct options *options = run->options;
    if (!keeps_sessions(run))
        return;
    struct draining draining = { .run = run,
                                 .next = mem_zalloc(options->clients * sizeof *draining.next) };
    struct fleet *fleet = fleet_new(run, options->clients, 0, &handler, &draining);
    struct patience patience = { 0 };
    struct sample from = run_sample(run);
    if (fleet_connect(fleet, FLEET_GENTLY)) {
        while (draining.delivered < options->messages &&
               run_persists(run, &patience, "delivered", draining.delivered))
            run_turn(run);
        struct sample to = run_sample(run);
        jsonx_set_int(run->result, "delivered", (int64_t)draining.delivered);
        run_report_faults(run, options->messages - draining.delivered, draining.duplicated,
                          draining.disordered);
        run_report_cost(run, &from, &to, draining.delivered, "Message");
    }
    fleet_free(fleet);
    free(draining.next);
}
