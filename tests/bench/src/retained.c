/* One client retains --messages topics; another then subscribes to them all, and that is timed. */
#include <inttypes.h>
#include <stdlib.h>

#include "tests/bench/src/fleet.h"
#include "tests/bench/src/loads.h"

enum { PUBLISHER, SUBSCRIBER, CLIENT_COUNT };
enum { WINDOW = 1000, TOPICS_PER_BRANCH = 1000 };

struct replay {
    struct run *run;
    struct fleet *fleet;
    bool *seen; /* a replay has no order, so a ledger would be all gaps */
    uint64_t delivered;
    uint64_t duplicated;
};

static void on_message(struct client *client, const struct mqtt_publish *message, uint64_t now_ns)
{
    struct replay *replay = fleet_context(client);
    const struct options *options = replay->run->options;
    uint32_t number = UINT32_MAX;
    (void)now_ns;
    if (!message->retain)
        return;
    if (message->payload.len == options->size)
        memcpy(&number, message->payload.ptr, sizeof number);
    if (number >= options->messages) {
        run_fail(replay->run, "other messages are retained below --prefix: choose another");
        return;
    }
    if (replay->seen[number])
        replay->duplicated++;
    else
        replay->delivered++;
    replay->seen[number] = true;
}

/* Always at QoS 1, to know when the broker has them all. A size of 0 clears the topics. */
static bool retain_all(struct replay *replay, uint32_t size)
{
    struct run *run = replay->run;
    struct client *client = fleet_client(replay->fleet, PUBLISHER);
    uint32_t count = run->options->messages;
    uint8_t *payload = mem_zalloc(size + sizeof count);
    struct buf topic = { 0 };
    struct patience patience = { 0 };
    uint32_t sent = 0;
    while (sent - client->unacknowledged < count) {
        if (!run_persists(run, &patience, size ? "retained" : "cleared",
                          sent - client->unacknowledged)) {
            run_fail(run, "the broker stopped acknowledging");
            break;
        }
        for (; sent < count && client->unacknowledged < WINDOW && client_can_publish(client);
             sent++) {
            topic.len = 0;
            buf_printf(&topic, "%s/%" PRIu32 "/%" PRIu32, run->options->prefix,
                       sent / TOPICS_PER_BRANCH, sent % TOPICS_PER_BRANCH);
            memcpy(payload, &sent, sizeof sent);
            client_publish(client, &(struct mqtt_publish){ .topic = buf_bytes(&topic),
                                                           .payload = bytes_of(payload, size),
                                                           .qos = 1,
                                                           .retain = true });
        }
        run_turn(run);
    }
    buf_deinit(&topic);
    free(payload);
    return !run->failed;
}

static void measure(struct replay *replay, const struct sample *empty)
{
    struct run *run = replay->run;
    uint32_t count = run->options->messages;
    struct patience patience = { 0 };
    struct sample from = run_sample(run);
    fleet_subscribe(replay->fleet, SUBSCRIBER, "%s/#", run->options->prefix);
    while (replay->delivered < count && run_persists(run, &patience, "replayed", replay->delivered))
        run_turn(run);
    struct sample to = run_sample(run);

    jsonx_set_int(run->result, "sent", count);
    jsonx_set_int(run->result, "delivered", (int64_t)replay->delivered);
    run_report_faults(run, count - replay->delivered, replay->duplicated, 0);
    jsonx_set_real(run->result, "retainSeconds",
                   (double)(from.time_ns - empty->time_ns) / NS_PER_S);
    run_report_cost(run, &from, &to, replay->delivered, "Message");
    run_report_memory(run, empty, &from, count, "Message");
}

void load_retained(struct run *run)
{
    static const struct client_handler handler = { .message = on_message };
    struct replay replay = { .run = run, .seen = mem_zalloc(run->options->messages) };
    replay.fleet = fleet_new(run, CLIENT_COUNT, SUBSCRIBER, &handler, &replay);
    if (fleet_connect(replay.fleet, CLIENT_COUNT)) {
        struct sample empty = run_sample(run);
        if (retain_all(&replay, run->options->size))
            measure(&replay, &empty);
        if (!run->options->keep)
            retain_all(&replay, 0);
    }
    fleet_free(replay.fleet);
    free(replay.seen);
}
