/* Three cores under random faults of the log, the links and the nodes, with devices that move
 * between them. The nodes must agree at every position (test_cluster.h), and the devices must have
 * been told the truth. ELX_CLUSTER_SEEDS sets how many runs there are, and ELX_CLUSTER_SEED the
 * first. */
#include <inttypes.h>

#include "brokerd/core/message/paging.h"
#include "brokerd/core/receiver.h"
#include "brokerd/core/sessions.h"
#include "brokerd/core/test_cluster.h"
#include "common/mqtt/decode.h"

enum {
    PUBLISHERS = 3, /* the devices begin with these, and go on in this order */
    READERS = 3,    /* of everything, at QoS 2 */
    MEMBERS = 3,    /* of one group; the last has a clean session */
    DEVICES = PUBLISHERS + READERS + MEMBERS,
    MOST_MESSAGES = 2000,
    WINDOW = 6,
    STEPS = 6000,
    STALE_PACKET_ID = 60000,
};

enum phase { FREE, PUBLISHED, RELEASING };

struct exchange {
    enum phase phase;
    uint32_t number;
};

/* One publisher's message. Its packet id is its number + 1. */
struct sent {
    uint8_t qos;
    bool retain;
    bool delayed;
    bool acknowledged;
    size_t padding;
    uint32_t connection;
    uint8_t copies[READERS];
    bool shared;
    bool sunk;
};

struct device {
    char id[16];
    struct peer *peer;  /* NULL while it is away */
    struct peer *stale; /* an earlier connection, which it has not closed */
    bool stale_probed;
    bool connected;
    bool has_session;
    bool subscribed;
    uint32_t connections;

    uint32_t count;
    struct exchange exchanges[WINDOW];
    struct sent sent[MOST_MESSAGES];

    uint8_t unreleased[(UINT16_MAX + 1) / 8];
    int64_t latest[PUBLISHERS][3]; /* by QoS */
};

/* A stored receiver, as a sink or a bridge is. */
struct sink {
    struct bk_receiver receiver;
    struct bk_core *core;
};

static struct sink sinks[NODES];
static struct device devices[DEVICES];
static uint64_t seed;
static size_t deaths;

static bool one_in(uint32_t count)
{
    return test_random_below(count) == 0;
}

static size_t index_of(const struct device *device)
{
    return (size_t)(device - devices);
}

static void hang_up(struct peer **peer)
{
    if (*peer)
        peer_forget(*peer);
    free(*peer);
    *peer = NULL;
}

static void connect_to(struct device *device, struct sim_node *node)
{
    hang_up(&device->stale);
    if (device->connected && one_in(2))
        device->stale = device->peer;
    else
        hang_up(&device->peer);
    device->peer = mem_zalloc(sizeof *device->peer);
    device->connected = device->stale_probed = false;
    bool is_clean = index_of(device) == DEVICES - 1;
    struct buf properties = { 0 };
    mqtt_add_number(&properties, MQTT_PROP_RECEIVE_MAXIMUM, 1 + test_random_below(12));
    struct mqtt_connect connect = { .client_id = bytes_str(device->id),
                                    .clean_start = is_clean,
                                    .has_will = one_in(2),
                                    .properties.encoded = buf_bytes(&properties) };
    connect.will = (struct mqtt_publish){
        .topic = BYTES("wills"), .payload = bytes_str(device->id), .qos = 1, .retain = one_in(2)
    };
    peer_connect(&node->rig, device->peer, connect, is_clean ? 0 : 100000);
    buf_deinit(&properties);
}

static void send_message(struct device *device, uint32_t number, bool again)
{
    const struct sent *sent = &device->sent[number];
    char topic[32];
    (void)snprintf(topic, sizeof topic, "%sdata/%zu", sent->delayed ? "$delayed/1/" : "",
                   index_of(device));
    uint32_t head[] = { (uint32_t)index_of(device), number };
    uint8_t *payload = mem_zalloc(sizeof head + sent->padding);
    memcpy(payload, head, sizeof head);
    peer_publish(device->peer,
                 (struct mqtt_publish){ .topic = bytes_str(topic),
                                        .payload = bytes_of(payload, sizeof head + sent->padding),
                                        .packet_id = sent->qos ? (uint16_t)(number + 1) : 0,
                                        .qos = sent->qos,
                                        .retain = sent->retain,
                                        .dup = again });
    free(payload);
}

static void publish(struct device *device)
{
    struct exchange *exchange = &device->exchanges[device->count % WINDOW];
    if (!device->connected || exchange->phase != FREE || device->count == MOST_MESSAGES)
        return;
    struct sent *sent = &device->sent[device->count];
    *sent = (struct sent){ .qos = (uint8_t)test_random_below(3),
                           .connection = device->connections,
                           .retain = one_in(6),
                           .delayed = one_in(30),
                           .padding = one_in(500) ? 1200000
                                      : one_in(8) ? 900
                                                  : 0 };
    *exchange = (struct exchange){ sent->qos ? PUBLISHED : FREE, device->count };
    send_message(device, device->count++, false);
}

static void on_connack(struct device *device, const struct mqtt_frame *frame)
{
    struct mqtt_connack connack;
    assert_int_equal(mqtt_decode_connack(frame, MQTT_V5, &connack).code, MQTT_SUCCESS);
    if (connack.code != MQTT_SUCCESS)
        return;
    size_t index = index_of(device);
    if (device->has_session && !connack.session_present)
        fail_msg("seed %" PRIu64 ": %s has lost its session", seed, device->id);
    device->connected = true;
    device->connections++;
    for (size_t i = 0; i < PUBLISHERS; i++)
        device->latest[i][0] = 0;
    device->has_session = index != DEVICES - 1;
    device->subscribed &= connack.session_present;
    const uint8_t options = (index < PUBLISHERS + READERS ? 2 : 1) | MQTT_OPTION_NO_RETAINED;
    if (index >= PUBLISHERS && !device->subscribed)
        peer_subscribe(device->peer, index < PUBLISHERS + READERS ? "data/#" : "$share/g/data/#",
                       &options);
    if (index < PUBLISHERS && one_in(2))
        peer_subscribe(device->peer, one_in(2) ? "wills" : "+",
                       &(uint8_t){ (uint8_t)test_random_below(3) });
    if (index < PUBLISHERS && one_in(3))
        peer_subscribe(device->peer, "+", NULL);
    for (uint32_t i = 0; i < WINDOW; i++) {
        const struct exchange *exchange = &device->exchanges[(device->count + i) % WINDOW];
        if (exchange->phase == PUBLISHED)
            send_message(device, exchange->number, true);
        else if (exchange->phase == RELEASING)
            peer_ack(device->peer, MQTT_PUBREL, (uint16_t)(exchange->number + 1));
    }
}

static void take(struct device *device, const struct mqtt_publish *message)
{
    uint32_t head[2];
    memcpy(head, message->payload.ptr, sizeof head);
    struct sent *sent = &devices[head[0]].sent[head[1]];
    assert_int_equal(message->payload.len, sizeof head + sent->padding);
    if (index_of(device) >= PUBLISHERS + READERS) {
        sent->shared = true;
        return;
    }
    uint8_t *copies = &sent->copies[index_of(device) - PUBLISHERS];
    if (*copies && sent->qos != 1)
        fail_msg("seed %" PRIu64 ": %s got %u/%u twice at QoS %u", seed, device->id, head[0],
                 head[1], sent->qos);
    int64_t *latest = &device->latest[head[0]][sent->qos];
    /* QoS 0 keeps its order only from one connection to another. */
    bool in_line = sent->qos || sent->connection == devices[head[0]].sent[*latest].connection;
    if (!*copies && !sent->delayed && head[1] < *latest && in_line)
        fail_msg("seed %" PRIu64 ": %s got %u/%u out of order at QoS %u", seed, device->id, head[0],
                 head[1], sent->qos);
    *latest = sent->delayed || head[1] < *latest ? *latest : head[1];
    *copies = 1;
}

static void on_publish(struct device *device, const struct mqtt_frame *frame)
{
    struct mqtt_publish message;
    assert_int_equal(mqtt_decode_publish(frame, MQTT_V5, &message).code, MQTT_SUCCESS);
    uint8_t *unreleased = &device->unreleased[message.packet_id / 8];
    uint8_t bit = (uint8_t)(1U << message.packet_id % 8);
    if (index_of(device) >= PUBLISHERS && !(message.qos == 2 && *unreleased & bit))
        take(device, &message);
    *unreleased |= message.qos == 2 ? bit : 0;
    if (message.qos)
        peer_ack(device->peer, message.qos == 1 ? MQTT_PUBACK : MQTT_PUBREC, message.packet_id);
}

static void on_ack(struct device *device, const struct mqtt_frame *frame)
{
    struct mqtt_ack ack;
    assert_int_equal(mqtt_decode_ack(frame, MQTT_V5, &ack).code, MQTT_SUCCESS);
    if (frame->type == MQTT_PUBREL) {
        device->unreleased[ack.packet_id / 8] &= (uint8_t) ~(1U << ack.packet_id % 8);
        peer_ack(device->peer, MQTT_PUBCOMP, ack.packet_id);
        return;
    }
    struct exchange *exchange = &device->exchanges[(ack.packet_id - 1) % WINDOW];
    assert_int_equal(exchange->number + 1, ack.packet_id);
    if (frame->type != MQTT_PUBCOMP) {
        assert_int_equal(ack.code, MQTT_SUCCESS);
        device->sent[exchange->number].acknowledged = true;
    }
    exchange->phase = frame->type == MQTT_PUBREC ? RELEASING : FREE;
    if (frame->type == MQTT_PUBREC)
        peer_ack(device->peer, MQTT_PUBREL, ack.packet_id);
}

/* Once the new connection has its CONNACK, the old one must be promised nothing more. */
static void probe_stale(struct device *device)
{
    if (device->connected && !device->stale_probed)
        peer_publish(device->stale, (struct mqtt_publish){ .topic = BYTES("stale/x"),
                                                           .qos = 1,
                                                           .packet_id = STALE_PACKET_ID });
    device->stale_probed |= device->connected;
    struct mqtt_ack ack;
    for (struct mqtt_frame frame; peer_next(device->stale, &frame);) {
        if (frame.type == MQTT_PUBACK && !mqtt_decode_ack(&frame, MQTT_V5, &ack).code &&
            ack.packet_id == STALE_PACKET_ID)
            fail_msg("seed %" PRIu64 ": %s has two owners", seed, device->id);
    }
}

static void read_some(struct device *device, size_t most)
{
    if (device->stale)
        probe_stale(device);
    for (struct mqtt_frame frame; device->peer && most-- && peer_next(device->peer, &frame);) {
        /* Answering may move the inbox. */
        struct buf body = { 0 };
        buf_append(&body, frame.body);
        frame.body = buf_bytes(&body);
        if (frame.type == MQTT_CONNACK)
            on_connack(device, &frame);
        else if (frame.type == MQTT_PUBLISH)
            on_publish(device, &frame);
        else if (frame.type >= MQTT_PUBACK && frame.type <= MQTT_PUBCOMP)
            on_ack(device, &frame);
        device->subscribed |= frame.type == MQTT_SUBACK;
        buf_deinit(&body);
    }
    if (device->peer && !device->peer->client && device->peer->read == device->peer->inbox.len) {
        hang_up(&device->peer);
        device->connected = false;
    }
}

static struct sink *sink_of(const struct sim_node *node)
{
    return &sinks[node - sim.nodes];
}

static bool sink_has_room(struct bk_receiver *receiver, uint8_t qos)
{
    (void)qos;
    return bk_receiver_in_flight(receiver) < 8;
}

static enum reason sink_send(struct bk_receiver *receiver, struct bk_handover *handover)
{
    if (handover->options->qos)
        bk_receiver_keep(CONTAINER_OF(receiver, struct sink, receiver)->core, receiver, handover,
                         1);
    return REASON_NONE;
}

static void attach_sink(struct sim_node *node)
{
    static const struct bk_receiver_type type = {
        .kind = 5, .stored = true, .has_room = sink_has_room, .send = sink_send
    };
    struct sink *sink = sink_of(node);
    *sink = (struct sink){ .core = node->rig.core };
    bk_receiver_attach(sink->core, &sink->receiver, &type, BYTES("sink"));
    bk_receiver_subscribe(sink->core, &sink->receiver,
                          &(struct bk_receiver_filter){ BYTES("data/#"), 1, false }, 1, false);
}

static void follow_lead(struct sim_node *node)
{
    struct sink *sink = sink_of(node);
    if (sink->core)
        bk_receiver_set_online(sink->core, &sink->receiver, bk_node_leads(sink->core));
}

static void detach_sink(struct sim_node *node)
{
    bk_receiver_detach(node->rig.core, &sink_of(node)->receiver);
    sink_of(node)->core = NULL;
}

static void work_sink(struct sim_node *node, size_t most)
{
    struct sink *sink = sink_of(node);
    for (uint16_t id; most-- && bk_node_leads(sink->core) &&
                      (id = bk_receiver_oldest(&sink->receiver).packet_id);) {
        struct bk_content content = bk_receiver_in_flight_content(&sink->receiver, id);
        if (!bk_paging_need(&sink->core->base, content.message))
            return;
        uint32_t head[2];
        memcpy(head, content.payload.ptr, sizeof head);
        devices[head[0]].sent[head[1]].sunk = true;
        bk_receiver_settle(sink->core, &sink->receiver, id, REASON_NONE);
    }
}

static struct sim_node *any_node(void)
{
    return &sim.nodes[test_random_below(NODES)];
}

static void move_device(struct device *device)
{
    struct sim_node *node = any_node();
    if (!device->peer ? one_in(12) : one_in(150)) {
        if (sim_runs(node))
            connect_to(device, node);
    } else if (one_in(300)) {
        hang_up(&device->peer);
        device->connected = false;
    }
    read_some(device, test_random_below(20));
    for (uint32_t i = test_random_below(3); index_of(device) < PUBLISHERS && i; i--)
        publish(device);
}

static void move_appends(struct sim_node *node)
{
    size_t count = BUF_COUNT(&node->appends, struct buf);
    if (!count)
        return;
    struct buf batch = sim_dequeue(&node->appends, one_in(25) ? test_random_below(count) : 0);
    if (one_in(25))
        sim_enqueue(&node->appends, buf_bytes(&batch));
    if (one_in(50))
        buf_deinit(&batch);
    else
        sim_log(batch);
}

static void move_node(struct sim_node *node)
{
    move_appends(node);
    if (!sim_runs(node))
        return;
    if (!node->cut_off)
        node->readable += one_in(4) ? test_random_below(sim_log_length() - node->readable + 1)
                                    : sim_log_length() - node->readable;
    if (node->inbox.len && one_in(200)) {
        struct buf lost = sim_dequeue(&node->inbox, 0);
        buf_deinit(&lost);
    }
    if (!one_in(4))
        sim_pass_inbox(node);
    work_sink(node, test_random_below(4));
    sim_turn(node);
    if (one_in(3))
        rig_commit(&node->rig);
    if (bk_node_state(node->rig.core) == BK_NODE_LEFT)
        sim_crash(node);
    else
        assert_int_not_equal(bk_node_state(node->rig.core), BK_NODE_HALTED);
}

static void propose(struct sim_node *node)
{
    char digest[16];
    (void)snprintf(digest, sizeof digest, "%u", test_random_below(1U << 30));
    bk_node_propose(node->rig.core, node->digest, digest, BYTES("{}"));
}

static void kick(struct sim_node *node)
{
    struct bk_session *session =
        bk_core_find_session(node->rig.core, bytes_str(devices[test_random_below(DEVICES)].id));
    if (session && sim_serves(node))
        bk_core_kick(node->rig.core, session);
}

static void heal(struct sim_node *node)
{
    node->cut_off = node->paused = false;
    if (node->up) {
        bk_node_drain(node->rig.core, 0, 0);
        return;
    }
    const struct sim_node *other = any_node();
    if (other != node && one_in(3))
        sim_copy_disk(node, other);
    sim_start(node);
}

static void disturb(struct sim_node *node)
{
    if (!sim_runs(node) || node->cut_off || bk_node_state(node->rig.core) == BK_NODE_DRAINING) {
        heal(node);
        return;
    }
    switch (test_random_below(9)) {
    case 0:
    case 1:
        deaths++;
        sim_crash(node);
        break;
    case 2:
        node->cut_off = true;
        break;
    case 3:
        node->paused = true;
        break;
    case 4:
        bk_node_drain(node->rig.core, 1 + test_random_below(10), node == sim.nodes);
        break;
    case 5:
        bk_node_leave(node->rig.core);
        break;
    case 6:
        propose(node);
        break;
    default:
        kick(node);
        break;
    }
}

static void run_calmly(int rounds, int64_t ms)
{
    while (rounds--) {
        sim_round(ms);
        for (struct sim_node *node = sim.nodes; node < sim.nodes + NODES; node++) {
            if (node->up && bk_node_state(node->rig.core) == BK_NODE_LEFT)
                sim_crash(node);
            if (!sim_serves(node))
                heal(node);
            work_sink(node, SIZE_MAX);
        }
        for (struct device *device = devices; device < devices + DEVICES; device++) {
            struct sim_node *node = any_node();
            if (!device->peer && sim_serves(node))
                connect_to(device, node);
            read_some(device, SIZE_MAX);
        }
    }
}

static bool is_quiet(void)
{
    for (const struct device *device = devices; device < devices + DEVICES; device++) {
        for (size_t i = 0; i < WINDOW; i++) {
            if (!device->connected || device->exchanges[i].phase != FREE)
                return false;
        }
    }
    for (struct sim_node *node = sim.nodes; node < sim.nodes + NODES; node++) {
        if (!sim_serves(node) || node->rig.core->router.delayed.by_id.root ||
            node->rig.core->sessions.by_name[BK_KIND_RETURNS].root)
            return false;
        if (bk_receiver_counts(&sink_of(node)->receiver).waiting ||
            bk_receiver_in_flight(&sink_of(node)->receiver))
            return false;
        BK_SESSION_EACH(session, &node->rig.core->sessions, BK_KIND_GROUP)
        {
            if (session->queue.lists)
                return false;
        }
        /* A copy that a node has from when it held a session stays until that next changes. */
        BK_SESSION_EACH(session, &node->rig.core->sessions, BK_KIND_CLIENT)
        {
            if (bk_client_of(session) ? session->queue.lists != NULL
                                      : bk_session_replica(session)->tracked && session->expiry_s &&
                                            bk_queue_waiting(&session->queue))
                return false;
        }
    }
    return true;
}

static size_t assert_all_arrived(void)
{
    size_t acknowledged = 0;
    for (size_t p = 0; p < PUBLISHERS; p++) {
        for (size_t i = 0; i < devices[p].count; i++) {
            const struct sent *sent = &devices[p].sent[i];
            assert_int_equal(sent->acknowledged, sent->qos > 0);
            acknowledged += sent->acknowledged;
            if (sent->acknowledged && !sent->shared)
                fail_msg("seed %" PRIu64 ": the group has lost %zu/%zu", seed, p, i);
            if (sent->acknowledged && !sent->sunk)
                fail_msg("seed %" PRIu64 ": the sink has lost %zu/%zu", seed, p, i);
            for (size_t r = 0; sent->acknowledged && r < READERS; r++) {
                if (!sent->copies[r])
                    fail_msg("seed %" PRIu64 ": reader %zu has lost %zu/%zu", seed, r, p, i);
            }
        }
    }
    return acknowledged;
}

static size_t run_seed(void)
{
    test_random_seed(seed);
    memset(devices, 0, sizeof devices);
    sim.window_bytes = one_in(2) ? 2048U << test_random_below(4) : 0;
    sim.started = attach_sink;
    sim.changed = follow_lead;
    sim.stopping = detach_sink;
    sim_begin();
    for (size_t i = 0; i < DEVICES; i++)
        (void)snprintf(devices[i].id, sizeof devices[i].id, "device%zu", i);
    run_calmly(20, 1);
    for (size_t i = PUBLISHERS; i < DEVICES; i++)
        assert_true(devices[i].subscribed);

    uint32_t longest_step_ms = 10U << test_random_below(4);
    for (size_t step = 0; step < STEPS; step++) {
        sim.now_ms += test_random_below(longest_step_ms);
        move_node(any_node());
        move_node(any_node());
        move_device(&devices[test_random_below(DEVICES)]);
        move_device(&devices[test_random_below(DEVICES)]);
        if (one_in(90))
            disturb(any_node());
    }

    for (struct sim_node *node = sim.nodes; node < sim.nodes + NODES; node++)
        heal(node);
    run_calmly(60, 250);
    for (int i = 0; !is_quiet(); i++) {
        if (i == 3000)
            fail_msg("seed %" PRIu64 ": it does not come to rest", seed);
        run_calmly(1, 25);
    }
    size_t acknowledged = assert_all_arrived();
    for (size_t i = 0; i < DEVICES; i++) {
        hang_up(&devices[i].peer);
        hang_up(&devices[i].stale);
    }
    return acknowledged;
}

static uint64_t number_from(const char *variable, uint64_t otherwise)
{
    const char *text = getenv(variable);
    return text ? strtoull(text, NULL, 10) : otherwise;
}

static void nodes_agree_and_keep_their_promises_under_faults(void **state)
{
    (void)state;
    uint64_t first = number_from("ELX_CLUSTER_SEED", 1);
    uint64_t count = number_from("ELX_CLUSTER_SEEDS", 8);
    size_t acknowledged = 0;
    size_t comparisons = 0;
    for (seed = first; seed < first + count; seed++) {
        acknowledged += run_seed();
        comparisons += sim.comparisons;
        sim_end();
    }
    print_message("%zu acknowledged messages, %zu deaths, %zu comparisons\n", acknowledged, deaths,
                  comparisons);
    assert_true(acknowledged >= 20 * count && comparisons >= 200 * count);
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(
        nodes_agree_and_keep_their_promises_under_faults) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
