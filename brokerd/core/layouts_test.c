/* Layouts of bridges and clients in which a message comes again and again, on the test's own clock.
 * loops_test.c has those in which many queue. */
#include "brokerd/core/loops/loops.h"
#include "brokerd/core/receiver.h"
#include "brokerd/core/test_rig.h"
#include "common/mqtt/decode.h"
#include "common/testing/test_fixed_secret.h"

enum end { EAST, WEST, ALICE, BOB, END_COUNT }; /* two bridges, and two clients */

enum { SENSORS = 's' }; /* a payload that has no effects */

/* What leaves by an end on a topic brings about a message by another, some time later. */
struct effect {
    enum end out;
    const char *topic;
    int64_t after_ms;
    enum end in;
    const char *new_topic;
};

struct arrival {
    int64_t due_ms;
    enum end in;
    const char *topic;
    char payload;
    uint8_t qos;
};

struct layout {
    struct rig rig;
    struct bk_receiver bridges[2];
    struct peer clients[2];
    const struct effect *effects; /* up to one without a topic */
    struct buf arrivals;
    int64_t gap_ms; /* that EAST keeps between its messages */
    int64_t room_ms;
    unsigned left;  /* as the first effect has it */
    uint8_t qos;    /* of what enters */
    bool keeps_qos; /* effects have that too, and not the QoS with which their cause left */
    bool toggles;   /* they have two payloads in turn */
    bool doubles;   /* each comes twice */
    uint16_t packet_id;
};

static struct layout layout;

static void left_by(enum end out, struct bytes topic, struct bytes payload, uint8_t qos)
{
    for (const struct effect *e = layout.effects; e->topic; e++) {
        if (e->out != out || !bytes_equal(topic, bytes_str(e->topic)))
            continue;
        layout.left += e == layout.effects;
        for (int i = 0; e->new_topic && *payload.ptr != SENSORS && i <= layout.doubles; i++)
            *BUF_PUSH(&layout.arrivals, struct arrival) =
                (struct arrival){ layout.rig.now_ms + e->after_ms, e->in, e->new_topic,
                                  (char)(layout.toggles ? '0' + layout.left % 2 : *payload.ptr),
                                  layout.keeps_qos ? layout.qos : qos };
    }
}

static bool has_room(struct bk_receiver *receiver, uint8_t qos)
{
    (void)qos;
    return receiver != &layout.bridges[EAST] || layout.rig.now_ms >= layout.room_ms;
}

static enum reason leave(struct bk_receiver *receiver, struct bk_handover *handover)
{
    if (receiver == &layout.bridges[EAST])
        layout.room_ms = layout.rig.now_ms + layout.gap_ms;
    left_by((enum end)(receiver - layout.bridges), handover->content->topic,
            handover->content->payload, handover->options->qos);
    return REASON_NONE;
}

/* Each end subscribes to the topics of its effects. */
static void begin(const struct effect *effects)
{
    static const struct bk_receiver_type type = {
        .kind = 2, .label = "bridge", .relays = true, .has_room = has_room, .send = leave
    };
    static const char *const names[END_COUNT] = { "east", "west", "alice", "bob" };
    layout = (struct layout){ .effects = effects };
    rig_start(&layout.rig);
    for (int i = 0; i < 2; i++) {
        bk_receiver_attach(layout.rig.core, &layout.bridges[i], &type, bytes_str(names[i]));
        bk_receiver_set_online(layout.rig.core, &layout.bridges[i], true);
        peer_connect(&layout.rig, &layout.clients[i],
                     (struct mqtt_connect){ .client_id = bytes_str(names[ALICE + i]),
                                            .keep_alive_s = UINT16_MAX },
                     0);
    }
    rig_commit(&layout.rig);
    for (enum end end = EAST; end < END_COUNT; end++) {
        struct bk_receiver_filter filters[4];
        size_t count = 0;
        for (const struct effect *e = effects; e->topic; e++) {
            if (e->out == end && end >= ALICE)
                peer_subscribe(&layout.clients[end - ALICE], e->topic, &(uint8_t){ 0 });
            else if (e->out == end)
                filters[count++] =
                    (struct bk_receiver_filter){ .filter = bytes_str(e->topic), .qos = 2 };
        }
        if (count)
            bk_receiver_subscribe(layout.rig.core, &layout.bridges[end], filters, count, false);
    }
}

static void end(void)
{
    for (int i = 0; i < 2; i++) {
        bk_receiver_detach(layout.rig.core, &layout.bridges[i]);
        peer_forget(&layout.clients[i]);
    }
    buf_deinit(&layout.arrivals);
    rig_end(&layout.rig);
}

static void arrive(struct arrival arrival)
{
    struct bk_rates *rates = NULL;
    struct bk_content content = { .topic = bytes_str(arrival.topic),
                                  .payload = bytes_of(&arrival.payload, 1),
                                  .expires_ms = BK_NEVER,
                                  .qos = arrival.qos };
    if (arrival.in >= ALICE)
        peer_publish(&layout.clients[arrival.in - ALICE],
                     (struct mqtt_publish){
                         .topic = content.topic,
                         .payload = content.payload,
                         .qos = arrival.qos,
                         .packet_id = arrival.qos ? 1 + layout.packet_id++ % UINT16_MAX : 0 });
    else
        bk_receiver_publish(layout.rig.core, &layout.bridges[arrival.in], &content, &rates);
}

static void enter(enum end in, const char *topic)
{
    arrive((struct arrival){ .in = in, .topic = topic, .payload = '0', .qos = layout.qos });
}

static void read_clients(void)
{
    struct mqtt_frame frame;
    struct mqtt_publish publish;
    for (int i = 0; i < 2; i++) {
        while (peer_next(&layout.clients[i], &frame)) {
            if (frame.type != MQTT_PUBLISH)
                continue;
            mqtt_decode_publish(&frame, MQTT_V5, &publish);
            left_by(ALICE + i, publish.topic, publish.payload, publish.qos);
        }
    }
}

static int64_t earlier(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

/* From one event to the next. */
static void pass(int64_t ms)
{
    struct rig *rig = &layout.rig;
    for (int64_t until_ms = rig->now_ms + ms;;) {
        for (size_t i = 0; i < BUF_COUNT(&layout.arrivals, struct arrival);) {
            struct arrival *all = BUF_ITEMS(&layout.arrivals, struct arrival);
            struct arrival arrival = all[i];
            if (arrival.due_ms > rig->now_ms) {
                i++;
                continue;
            }
            layout.arrivals.len -= sizeof arrival;
            all[i] = all[BUF_COUNT(&layout.arrivals, struct arrival)];
            arrive(arrival);
        }
        bk_receiver_wake(rig->core, &layout.bridges[EAST]);
        rig_commit(rig);
        read_clients();
        if (rig->now_ms == until_ms)
            return;
        int64_t next_ms = earlier(until_ms, rig->due_ms);
        if (layout.room_ms > rig->now_ms)
            next_ms = earlier(next_ms, layout.room_ms);
        for (size_t i = 0; i < BUF_COUNT(&layout.arrivals, struct arrival); i++)
            next_ms = earlier(next_ms, BUF_ITEMS(&layout.arrivals, struct arrival)[i].due_ms);
        rig_pass(rig, next_ms - rig->now_ms);
        read_clients();
    }
}

static bool says(const char *text)
{
    const char *said = bk_receiver_loop(layout.rig.core);
    return said && strstr(said, text);
}

static void check_it_stops(enum end in, const char *topic, int64_t lap_ms, const char *names)
{
    enter(in, topic);
    for (int laps = 0; !says("repeats are dropped"); laps++) {
        assert_in_range(laps, 0, lap_ms < 300 ? 5000 : 60 + layout.qos);
        pass(lap_ms);
    }
    assert_true(says(names));
    pass(10 * lap_ms + 1000);
    assert_int_equal(layout.arrivals.len, 0);
    unsigned before = layout.left;
    enter(in, topic);
    pass(20 * lap_ms);
    assert_in_range(layout.left - before, 1, 8);
    assert_int_equal(layout.arrivals.len, 0);
    end();
}

static const int64_t laps_ms[] = { 2, 150, 500, 1000, 7000, 300000 };

static void a_loop_is_stopped_whatever_its_lap_and_whichever_bridge_hides(void **state)
{
    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(laps_ms); i++) {
        int64_t ms = laps_ms[i];
        begin((struct effect[]){ { EAST, "t", ms, WEST, "t" }, { 0 } });
        check_it_stops(WEST, "t", ms, "in by bridge \"west\" and leaving by bridge \"east\"");
        begin((struct effect[]){ { EAST, "t", ms, ALICE, "t" }, { .out = ALICE, "t" }, { 0 } });
        check_it_stops(BOB, "t", ms, "in by client \"alice\" and leaving by bridge \"east\"");
        begin((struct effect[]){ { ALICE, "t", ms, WEST, "t" }, { 0 } });
        check_it_stops(BOB, "t", ms, "in by bridge \"west\" and leaving by client \"alice\"");
    }
}

static void a_loop_with_a_qos_is_stopped_once_its_tracer_is_back(void **state)
{
    (void)state;
    for (size_t i = 0; i < 3 * ARRAY_LEN(laps_ms); i++) {
        int64_t ms = laps_ms[i / 3];
        enum end in = i % 3 ? WEST : ALICE;
        begin((struct effect[]){ { EAST, "t", ms, in, "t" }, { 0 } });
        layout.qos = i % 3 == 2 ? 2 : 1;
        check_it_stops(in, "t", ms, "leaving by bridge \"east\"");
    }
}

/* It sends again whenever its message arrives at the far broker, from here or from a third. */
static void a_probe_that_waits_for_its_own_message_loses_nothing(void **state)
{
    (void)state;
    for (size_t i = 0; i < 6 * ARRAY_LEN(laps_ms); i++) {
        int64_t ms = laps_ms[i / 6];
        enum end in = i % 3 ? WEST : ALICE;
        begin((struct effect[]){ { EAST, "t", ms, in, "t" }, { 0 } });
        layout.qos = i % 3 == 2 ? 2 : 1;
        layout.keeps_qos = true;
        layout.toggles = i % 2;
        enter(in, "t");
        for (int laps = 0; !says("not dropped"); laps++) {
            assert_in_range(laps, 0, 5000);
            pass(ms);
        }
        pass(100000 + 100 * ms);
        assert_int_equal(layout.rig.core->base.stats.dropped, 0);
        unsigned before = layout.left;
        pass(3000 + ms);
        assert_true(layout.left > before);
        end();
    }
}

static void a_probe_beside_a_sensor_on_its_topic_loses_nothing(void **state)
{
    (void)state;
    begin((struct effect[]){ { EAST, "t", 20, WEST, "t" }, { 0 } });
    layout.qos = 1;
    layout.keeps_qos = true;
    enter(WEST, "t");
    for (int i = 0; i < 600; i++) {
        arrive((struct arrival){ .in = WEST, .topic = "t", .payload = SENSORS, .qos = 1 });
        pass(100);
    }
    assert_true(says("not dropped"));
    assert_int_equal(layout.rig.core->base.stats.dropped, 0);
    end();
}

static void a_ring_that_multiplies_is_stopped_though_its_tracer_waits(void **state)
{
    (void)state;
    static const uint32_t limits[] = { 0, 20, 300 };
    for (size_t i = 0; i < ARRAY_LEN(limits); i++) {
        begin((struct effect[]){ { EAST, "t", 2, WEST, "t" }, { 0 } });
        layout.rig.core->base.settings.max_queued_messages = limits[i];
        layout.qos = 1;
        layout.gap_ms = 5;
        layout.doubles = true;
        enter(WEST, "t");
        pass(60000);
        assert_true(says("repeats are dropped"));
        assert_int_equal(layout.arrivals.len, 0);
        assert_int_equal(bk_receiver_counts(&layout.bridges[EAST]).waiting, 0);
        end();
    }
}

static void a_probe_with_several_payloads_on_their_way_loses_nothing(void **state)
{
    (void)state;
    for (size_t i = 0; i < 4 * ARRAY_LEN(laps_ms); i++) {
        int64_t ms = laps_ms[i / 4];
        enum end in = i % 2 ? WEST : ALICE;
        begin((struct effect[]){ { EAST, "t", ms, in, "t" }, { 0 } });
        layout.qos = 1;
        layout.keeps_qos = true;
        layout.toggles = i % 4 < 2;
        for (const char *payload = "012"; *payload; payload++)
            arrive((struct arrival){ .in = in, .topic = "t", .payload = *payload, .qos = 1 });
        pass(30000 + 200 * ms);
        assert_int_equal(layout.rig.core->base.stats.dropped, 0);
        unsigned before = layout.left;
        pass(3000 + ms);
        assert_true(layout.left > before);
        end();
    }
}

/* It is behind one bridge, and waits for the echo of a service behind the other. */
static void a_probe_that_is_echoed_loses_nothing(void **state)
{
    (void)state;
    static const int64_t waits_ms[] = { 30, 150, 1000 };
    for (size_t i = 0; i < ARRAY_LEN(waits_ms); i++) {
        begin((struct effect[]){
            { EAST, "t", 2, EAST, "t" }, { WEST, "t", waits_ms[i], WEST, "t" }, { 0 } });
        layout.qos = 1;
        layout.keeps_qos = true;
        enter(WEST, "t");
        arrive((struct arrival){ .in = WEST, .topic = "t", .payload = '1', .qos = 1 });
        pass(1000000); /* the echo is tested only once the probe has been spared for long */
        assert_int_equal(layout.rig.core->base.stats.dropped, 0);
        assert_in_range(layout.left, 100, UINT_MAX);
        end();
    }
}

static void a_probe_that_another_client_starts_loses_nothing(void **state)
{
    (void)state;
    begin((struct effect[]){ { EAST, "t", 20, ALICE, "t" }, { 0 } });
    layout.qos = 1;
    layout.keeps_qos = true;
    enter(BOB, "t");
    pass(30000);
    assert_true(says("not dropped"));
    assert_int_equal(layout.rig.core->base.stats.dropped, 0);
    end();
}

static void a_loop_that_keeps_its_qos_is_stopped_once_it_takes_up_two_payloads(void **state)
{
    (void)state;
    for (size_t i = 0; laps_ms[i / 2] < 1000; i++) {
        begin((struct effect[]){ { EAST, "t", laps_ms[i / 2], WEST, "t" }, { 0 } });
        layout.qos = 1 + i % 2;
        layout.keeps_qos = true;
        enter(BOB, "t");
        pass(20000);
        assert_true(says("not dropped"));
        arrive((struct arrival){ .in = BOB, .topic = "t", .payload = '1', .qos = layout.qos });
        pass(100000);
        assert_true(says("repeats are dropped"));
        assert_int_equal(layout.arrivals.len, 0);
        end();
    }
}

static uint64_t one_lineage(const struct bk_receiver *receiver)
{
    (void)receiver;
    return 1;
}

static void a_sink_whose_source_is_not_seen_loses_nothing_acknowledged(void **state)
{
    (void)state;
    begin((struct effect[]){ { EAST, "t", 20, WEST, "t" }, { 0 } });
    struct bk_receiver_type sink = *layout.bridges[WEST].type;
    sink.lineage = one_lineage;
    layout.bridges[WEST].type = &sink;
    layout.qos = 1;
    layout.keeps_qos = true;
    enter(WEST, "t");
    pass(20000);
    assert_true(says("not dropped"));
    assert_int_equal(layout.rig.core->base.stats.dropped, 0);
    end();
}

static void a_message_that_was_spared_is_tested_again_once_a_bridge_is_edited(void **state)
{
    (void)state;
    begin((struct effect[]){ { EAST, "t", 1000, WEST, "t" }, { 0 } });
    layout.qos = 1;
    layout.keeps_qos = true;
    enter(WEST, "t");
    pass(3600000);
    assert_int_equal(layout.rig.core->base.stats.dropped, 0);
    layout.keeps_qos = false;
    bk_loops_forget(layout.rig.core->router.loops);
    pass(200000);
    assert_true(says("repeats are dropped"));
    end();
}

static void a_loop_at_qos_0_costs_a_sensor_on_its_topic_nothing_acknowledged(void **state)
{
    (void)state;
    begin((struct effect[]){ { EAST, "t", 2, WEST, "t" }, { 0 } });
    enter(WEST, "t");
    pass(10000);
    assert_true(says("repeats are dropped"));
    layout.effects = (struct effect[]){ { .out = EAST, "t" }, { 0 } };
    layout.left = 0;
    layout.qos = 1;
    for (int i = 0; i < 20; i++)
        enter(WEST, "t");
    pass(1000);
    assert_int_equal(layout.left, 20);
    end();
}

static void a_bridge_beside_the_loop_does_not_hide_it(void **state)
{
    (void)state;
    begin((struct effect[]){ { ALICE, "t", 2, WEST, "t" }, { .out = EAST, "t" }, { 0 } });
    check_it_stops(BOB, "t", 2, "leaving by bridge \"east\", client \"alice\"");
}

static void a_lap_may_be_slow_by_our_own_doing(void **state)
{
    (void)state;
    begin((struct effect[]){ { EAST, "t", 2, WEST, "t" }, { 0 } });
    layout.gap_ms = 1000;
    check_it_stops(WEST, "t", 1000, "in by bridge \"west\"");
    begin((struct effect[]){ { EAST, "t", 2, WEST, "$delayed/2/t" }, { 0 } });
    check_it_stops(WEST, "t", 2000, "in by $delayed");
}

static void a_heartbeat_beside_a_slow_loop_loses_nothing(void **state)
{
    (void)state;
    begin((struct effect[]){ { .out = EAST, "t" }, { EAST, "loop", 1300, WEST, "loop" }, { 0 } });
    enter(WEST, "loop");
    for (unsigned beats = 1; beats <= 300; beats++) {
        enter(WEST, "t");
        pass(1000);
        assert_int_equal(layout.left, beats);
    }
    assert_non_null(strstr(bk_receiver_loop(layout.rig.core), "\"loop\""));
    assert_int_equal(layout.arrivals.len, 0);
    end();
}

static void no_hold_overflows_a_short_queue(void **state)
{
    (void)state;
    static const enum end ends[][2] = { { WEST, ALICE }, { BOB, EAST } };
    for (size_t i = 0; i < ARRAY_LEN(ends); i++) {
        begin((struct effect[]){ { .out = ends[i][1], "t" }, { 0 } });
        layout.rig.core->base.settings.max_queued_messages = 20;
        for (int ms = 0; ms < 3000; ms++) {
            enter(ends[i][0], "t");
            pass(1);
        }
        pass(1000);
        assert_int_equal(layout.left, 3000);
        end();
    }
}

/* The asker publishes by one end and hears by another, and so does the one who answers. */
static void a_request_that_is_repeated_at_each_answer_is_no_loop(void **state)
{
    (void)state;
    static const struct {
        enum end asks, hears, is_asked, answers;
        const char *answer;
    } cases[] = { { ALICE, ALICE, EAST, EAST, "answer" }, { ALICE, BOB, EAST, WEST, "answer" },
                  { EAST, EAST, ALICE, ALICE, "answer" }, { EAST, WEST, ALICE, BOB, "answer" },
                  { WEST, WEST, EAST, EAST, "answer" },   { ALICE, ALICE, EAST, EAST, "t" } };
    for (size_t i = 0; i < ARRAY_LEN(cases) * 4; i++) {
        int64_t ms = laps_ms[i % 4];
        const typeof(*cases) *c = &cases[i / 4];
        bool is_equal = c->answer[0] == 't';
        begin((struct effect[]){ { c->is_asked, "t", 3, c->answers, c->answer },
                                 { c->hears, c->answer, ms, c->asks, "t" },
                                 { 0 } });
        if (is_equal)
            peer_subscribe(&layout.clients[0], "t", &(uint8_t){ MQTT_OPTION_NO_LOCAL });
        enter(c->asks, "t");
        pass(10000 + 300 * ms);
        assert_null(bk_receiver_loop(layout.rig.core));
        unsigned before = layout.left;
        pass(3000 + ms);
        assert_true(layout.left > before); /* it would have stopped at a loss */
        end();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loop_is_stopped_whatever_its_lap_and_whichever_bridge_hides),
        cmocka_unit_test(a_loop_with_a_qos_is_stopped_once_its_tracer_is_back),
        cmocka_unit_test(a_probe_that_waits_for_its_own_message_loses_nothing),
        cmocka_unit_test(a_probe_beside_a_sensor_on_its_topic_loses_nothing),
        cmocka_unit_test(a_ring_that_multiplies_is_stopped_though_its_tracer_waits),
        cmocka_unit_test(a_probe_with_several_payloads_on_their_way_loses_nothing),
        cmocka_unit_test(a_probe_that_is_echoed_loses_nothing),
        cmocka_unit_test(a_probe_that_another_client_starts_loses_nothing),
        cmocka_unit_test(a_loop_that_keeps_its_qos_is_stopped_once_it_takes_up_two_payloads),
        cmocka_unit_test(a_sink_whose_source_is_not_seen_loses_nothing_acknowledged),
        cmocka_unit_test(a_message_that_was_spared_is_tested_again_once_a_bridge_is_edited),
        cmocka_unit_test(a_loop_at_qos_0_costs_a_sensor_on_its_topic_nothing_acknowledged),
        cmocka_unit_test(a_bridge_beside_the_loop_does_not_hide_it),
        cmocka_unit_test(a_lap_may_be_slow_by_our_own_doing),
        cmocka_unit_test(a_heartbeat_beside_a_slow_loop_loses_nothing),
        cmocka_unit_test(no_hold_overflows_a_short_queue),
        cmocka_unit_test(a_request_that_is_repeated_at_each_answer_is_no_loop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
