/* Publishers stream numbered messages to subscribers, who check each off.
 *
 * Flat out, a publisher keeps --window messages under way, counted until they have reached all
 * their subscribers, so that no broker is pushed into dropping. At a --rate, a message carries the
 * time at which it was due, however late it left: a broker that stalls cannot hide the wait. */
#include <inttypes.h>
#include <stdlib.h>

#include "tests/bench/src/fleet.h"
#include "tests/bench/src/ledger.h"
#include "tests/bench/src/loads.h"
#include "tests/bench/src/pacer.h"

enum wiring {
    WIRING_PAIRED, /* subscriber i hears publisher i */
    WIRING_ALL,    /* every subscriber hears every publisher */
    WIRING_SHARED, /* one of the subscribers hears each message */
};

struct shape {
    enum wiring wiring;
    uint32_t publishers;
    uint32_t subscribers;
    const char *topic_end; /* after "prefix/publisher" */
    const char *filter_end;
};

/* The start of a payload. Only this process reads it, so byte order does not matter. */
struct stamp {
    uint32_t publisher;
    uint32_t number;
    uint64_t time_ns;
};

_Static_assert(sizeof(struct stamp) == OPTIONS_MIN_SIZE, "the smallest payload holds a stamp");

struct publisher {
    struct client *client;
    struct buf topic;
    uint32_t sent;
    uint64_t settled; /* copies that arrived, or that a later one has overtaken */
    struct list_node ready;
};

/* From one publisher to one subscriber. A shared group uses its first member's ledgers. */
struct stream {
    struct ledger ledger;
    uint32_t next; /* one past the highest number that this subscriber saw */
};

struct flow {
    struct run *run;
    struct shape shape;
    struct fleet *fleet;
    struct publisher *publishers;
    struct stream *streams;
    size_t stream_count;
    uint32_t copies; /* that each message should yield */
    struct list ready;
    struct bytes payload;
    uint64_t start_ns;
    uint64_t due; /* at a fixed rate, how many messages should have left */
    uint64_t sent;
    uint64_t delivered;
    uint64_t duplicated;
    uint64_t disordered;
    struct histogram latency_ns;
};

static void wake(struct flow *flow, struct publisher *publisher)
{
    if (!list_linked(&publisher->ready))
        list_append(&flow->ready, &publisher->ready);
}

static void on_acknowledged(struct client *client)
{
    struct flow *flow = fleet_context(client);
    wake(flow, &flow->publishers[client->index]);
}

/* False for a message that was not sent to this subscriber, or not as it arrived. */
static bool read_stamp(const struct flow *flow, uint32_t subscriber,
                       const struct mqtt_publish *message, struct stamp *out)
{
    if (message->payload.len != flow->payload.len || subscriber >= flow->shape.subscribers)
        return false;
    memcpy(out, message->payload.ptr, sizeof *out);
    return out->publisher < flow->shape.publishers &&
           out->number < flow->publishers[out->publisher].sent &&
           (flow->shape.wiring != WIRING_PAIRED || out->publisher == subscriber) &&
           bytes_equal(bytes_skip(message->payload, sizeof *out),
                       bytes_skip(flow->payload, sizeof *out));
}

static void on_message(struct client *client, const struct mqtt_publish *message, uint64_t now_ns)
{
    struct flow *flow = fleet_context(client);
    const struct shape *shape = &flow->shape;
    uint32_t subscriber = client->index - shape->publishers;
    struct stamp stamp;
    if (!read_stamp(flow, subscriber, message, &stamp)) {
        run_fail(flow->run, "a message arrived damaged or at the wrong subscriber; if others "
                            "publish or retain below --prefix, choose another");
        return;
    }
    bool shared = shape->wiring == WIRING_SHARED;
    size_t row = shape->wiring == WIRING_PAIRED ? 0 : (size_t)subscriber * shape->publishers;
    struct stream *stream = &flow->streams[row + stamp.publisher];
    if (!ledger_enter(shared ? &flow->streams[stamp.publisher].ledger : &stream->ledger,
                      stamp.number)) {
        flow->duplicated++;
        return;
    }
    flow->delivered++;
    histogram_add(&flow->latency_ns, now_ns - stamp.time_ns);
    if (stamp.number < stream->next) {
        flow->disordered++;
        return;
    }
    struct publisher *publisher = &flow->publishers[stamp.publisher];
    publisher->settled += shared ? 1 : stamp.number + 1 - stream->next;
    stream->next = stamp.number + 1;
    wake(flow, publisher);
}

/* With several topics, the last level is three digits. */
static void choose_topic(struct buf *topic, uint32_t number)
{
    for (size_t place = 1; place <= 3; place++, number /= 10)
        topic->ptr[topic->len - place] = (uint8_t)('0' + number % 10);
}

static void publish(struct flow *flow, struct publisher *publisher, uint64_t time_ns)
{
    uint32_t topics = flow->run->options->topics;
    if (topics > 1)
        choose_topic(&publisher->topic, publisher->sent % topics);
    struct mqtt_publish message = { .topic = buf_bytes(&publisher->topic),
                                    .payload = flow->payload,
                                    .qos = (uint8_t)flow->run->options->qos };
    struct stamp stamp = { publisher->client->index, publisher->sent++, time_ns };
    memcpy(client_publish(publisher->client, &message), &stamp, sizeof stamp);
    flow->sent++;
    if (publisher->sent == UINT32_MAX)
        run_fail(flow->run, "a publisher ran out of message numbers: shorten --duration");
}

static void fill_window(struct flow *flow, struct publisher *publisher, uint64_t now_ns)
{
    uint32_t window = flow->run->options->window;
    uint64_t limit = publisher->settled / flow->copies + window;
    while (publisher->sent < limit && publisher->client->unacknowledged < window &&
           client_can_publish(publisher->client))
        publish(flow, publisher, now_ns);
}

/* The publishers take the schedule's messages in turn; each is due on a tick of the pacer. */
static void catch_up(struct flow *flow, struct publisher *publisher)
{
    const uint64_t ticks_per_s = (uint64_t)NS_PER_S / PACER_TICK_NS;
    uint32_t rate = flow->run->options->rate;
    while (client_can_publish(publisher->client)) {
        uint64_t place =
            (uint64_t)publisher->sent * flow->shape.publishers + publisher->client->index;
        if (place >= flow->due)
            return;
        publish(flow, publisher, flow->start_ns + place * ticks_per_s / rate * PACER_TICK_NS);
    }
}

static void advance_schedule(struct flow *flow, uint64_t now_ns)
{
    const uint64_t ticks_per_s = (uint64_t)NS_PER_S / PACER_TICK_NS;
    uint64_t ticks = (now_ns - flow->start_ns) / PACER_TICK_NS + 1;
    uint64_t due = (ticks * flow->run->options->rate + ticks_per_s - 1) / ticks_per_s;
    for (uint64_t i = flow->due; i < due && i < flow->due + flow->shape.publishers; i++)
        wake(flow, &flow->publishers[i % flow->shape.publishers]);
    flow->due = due;
}

static void pump(struct flow *flow, uint64_t now_ns)
{
    for (struct list_node *node; (node = list_shift(&flow->ready));) {
        struct publisher *publisher = CONTAINER_OF(node, struct publisher, ready);
        if (flow->run->options->rate)
            catch_up(flow, publisher);
        else
            fill_window(flow, publisher, now_ns);
    }
}

static void stream_for(struct flow *flow, double seconds)
{
    struct run *run = flow->run;
    uint64_t end_ns = uv_hrtime() + (uint64_t)(seconds * NS_PER_S);
    for (uint64_t now_ns; !run->failed && (now_ns = uv_hrtime()) < end_ns;) {
        if (run->options->rate)
            advance_schedule(flow, now_ns);
        pump(flow, now_ns);
        run_show(run, "delivered", flow->delivered);
        run_turn(run);
    }
}

static uint64_t outstanding(const struct flow *flow)
{
    uint64_t count = flow->sent * flow->copies - flow->delivered;
    for (uint32_t i = 0; i < flow->shape.publishers; i++)
        count += flow->publishers[i].client->unacknowledged;
    return count;
}

static void drain(struct flow *flow)
{
    struct patience patience = { 0 };
    uint64_t count;
    while ((count = outstanding(flow)) && run_persists(flow->run, &patience, "awaited", count))
        run_turn(flow->run);
    if (count && flow->delivered == flow->sent * flow->copies)
        run_fail(flow->run, "the broker never acknowledged %" PRIu64 " publishes", count);
}

static void measure(struct flow *flow)
{
    struct run *run = flow->run;
    const struct options *options = run->options;
    run_sample(run); /* so that all threads start together */
    flow->start_ns = uv_hrtime();
    struct pacer *pacer = options->rate ? pacer_new(&run->loop, flow->start_ns) : NULL;
    stream_for(flow, options->warmup_s);
    memset(&flow->latency_ns, 0, sizeof flow->latency_ns);
    struct sample from = run_sample(run);
    uint64_t delivered_before = flow->delivered;
    stream_for(flow, options->duration_s);
    struct sample to = run_sample(run);
    uint64_t measured = flow->delivered - delivered_before;
    pacer_free(pacer);
    drain(flow);

    run_report_count(run, "sent", flow->sent);
    if (options->rate)
        run_report_count(run, "unsent", flow->due - flow->sent);
    run_report_count(run, "delivered", flow->delivered);
    run_report_faults(run, flow->sent * flow->copies - flow->delivered, flow->duplicated,
                      flow->disordered);
    run_report_cost(run, &from, &to, measured, "Message");
    run_report_latency(run, &flow->latency_ns);
}

static bool subscribe_all(struct flow *flow)
{
    const struct shape *shape = &flow->shape;
    const char *prefix = flow->run->options->prefix;
    const char *share = shape->wiring == WIRING_SHARED ? "$share/bench/" : "";
    const char *end = shape->filter_end;
    const char *any_topic = flow->run->options->topics > 1 && !strchr(end, '#') ? "/+" : "";
    for (uint32_t i = 0; i < shape->subscribers; i++) {
        uint32_t index = shape->publishers + i;
        if (shape->wiring == WIRING_PAIRED)
            fleet_subscribe(flow->fleet, index, "%s/%" PRIu32 "%s%s", prefix, flow->run->first + i,
                            end, any_topic);
        else
            fleet_subscribe(flow->fleet, index, "%s%s%s%s", share, prefix, end, any_topic);
    }
    return fleet_await_subscriptions(flow->fleet);
}

static struct flow *flow_new(struct run *run, struct shape shape)
{
    static const struct client_handler handler = { .message = on_message,
                                                   .acknowledged = on_acknowledged };
    const struct options *options = run->options;
    struct flow *flow = mem_zalloc(sizeof *flow);
    flow->run = run;
    flow->shape = shape;
    flow->copies = shape.wiring == WIRING_ALL ? shape.subscribers : 1;
    flow->stream_count =
        (size_t)shape.publishers * (shape.wiring == WIRING_PAIRED ? 1 : shape.subscribers);
    flow->streams = mem_zalloc(flow->stream_count * sizeof *flow->streams);
    flow->fleet =
        fleet_new(run, shape.publishers + shape.subscribers, shape.publishers, &handler, flow);
    flow->publishers = mem_zalloc(shape.publishers * sizeof *flow->publishers);
    for (uint32_t i = 0; i < shape.publishers; i++) {
        struct publisher *publisher = &flow->publishers[i];
        publisher->client = fleet_client(flow->fleet, i);
        buf_printf(&publisher->topic, "%s/%" PRIu32 "%s", options->prefix, run->first + i,
                   shape.topic_end);
        if (options->topics > 1)
            buf_append(&publisher->topic, BYTES("/000"));
        wake(flow, publisher);
    }
    uint8_t *payload = mem_alloc(options->size);
    for (uint32_t i = 0; i < options->size; i++)
        payload[i] = (uint8_t)(i % 251);
    flow->payload = bytes_of(payload, options->size);
    return flow;
}

static void flow_free(struct flow *flow)
{
    fleet_free(flow->fleet);
    for (uint32_t i = 0; i < flow->shape.publishers; i++)
        buf_deinit(&flow->publishers[i].topic);
    for (size_t i = 0; i < flow->stream_count; i++)
        ledger_deinit(&flow->streams[i].ledger);
    free((void *)flow->payload.ptr);
    free(flow->publishers);
    free(flow->streams);
    free(flow);
}

static void run_flow(struct run *run, struct shape shape)
{
    struct flow *flow = flow_new(run, shape);
    if (fleet_connect(flow->fleet, FLEET_GENTLY) && subscribe_all(flow))
        measure(flow);
    flow_free(flow);
}

void load_pairs(struct run *run)
{
    uint32_t n = run->options->clients;
    run_flow(run, (struct shape){ WIRING_PAIRED, n, n, "", "" });
}

void load_tree(struct run *run)
{
    uint32_t n = run->options->clients;
    run_flow(run, (struct shape){ WIRING_PAIRED, n, n, "/plant/line/cell/value", "/+/line/+/#" });
}

void load_fanout(struct run *run)
{
    run_flow(run, (struct shape){ WIRING_ALL, 1, run->options->clients, "", "/0" });
}

void load_fanin(struct run *run)
{
    run_flow(run, (struct shape){ WIRING_ALL, run->options->clients, 1, "", "/+" });
}

void load_shared(struct run *run)
{
    const struct options *options = run->options;
    run_flow(run, (struct shape){ WIRING_SHARED, options->clients, options->members, "", "/+" });
}
