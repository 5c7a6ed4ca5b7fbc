/* How messages cross a cluster in particular situations. */
#include "brokerd/core/messages.h"
#include "brokerd/core/sessions.h"
#include "brokerd/core/test_node.h"

static void what_is_in_flight_moves_with_its_packet_id(void **state)
{
    (void)state;
    connect_to(a, device, "device", 0, false);
    publish(device, "t", "kept", 2, true);
    settle();
    add_reader(b, 2);
    uint16_t replayed = expect_message(reader, "kept").packet_id;
    publish(device, "t", "first", 1, false);
    publish(device, "t", "second", 1, false);
    settle();
    uint16_t first = expect_message(reader, "first").packet_id;
    uint16_t second = expect_message(reader, "second").packet_id;
    peer_ack(reader, MQTT_PUBACK, first);

    assert_true(connect_to(c, other, "reader", 1000, false));
    expect(reader, MQTT_DISCONNECT);
    assert_int_equal(expect_message(other, "kept").packet_id, replayed);
    struct mqtt_publish again = expect_message(other, "second");
    assert_true(again.dup && again.packet_id == second);
    expect_nothing(other);
}

static void qos0_goes_only_where_it_is_wanted_and_needs_no_log(void **state)
{
    (void)state;
    add_reader(b, 0);
    connect_to(a, device, "device", 0, false);
    size_t length = sim_log_length();
    publish(device, "t", "x", 0, false);
    sim_turn(a);
    assert_int_equal(a->appends.len + c->inbox.len, 0);
    sim_pass_inbox(b);
    sim_turn(b);
    expect_message(reader, "x");
    assert_int_equal(sim_log_length(), length);
}

static void qos0_and_retained_qos0_keep_their_order(void **state)
{
    (void)state;
    add_reader(b, 0);
    connect_to(a, device, "device", 0, false);
    publish(device, "t", "1", 0, false);
    publish(device, "t", "2", 0, true);
    publish(device, "t", "3", 0, false);
    sim_turn(a);
    sim_pass_appends(a);
    b->readable = sim_log_length(); /* the log is quicker than the direct way */
    sim_turn(b);
    expect_nothing(reader);
    settle();
    expect_message(reader, "1");
    expect_message(reader, "2");
    expect_message(reader, "3");
}

static void a_stream_of_qos0_gets_off_the_log_again(void **state)
{
    (void)state;
    add_reader(b, 0);
    connect_to(a, device, "device", 0, false);
    publish(device, "t", "x", 0, true);
    for (int i = 0; i < 1000; i++) {
        publish(device, "t", "x", 0, false);
        if (i % 50 == 0)
            sim_round(1);
    }
    settle();
    for (int i = 0; i <= 1000; i++)
        expect_message(reader, "x");
    assert_in_range(a->rig.core->node->members[1].direct_sent, 500, 1000);
}

/* Another broker takes "t" from one node and brings it back to another, as two bridges would. */
static void a_loop_through_two_nodes_is_stopped(void **state)
{
    (void)state;
    struct mqtt_connect bridge = { .client_id = BYTES("in"),
                                   .has_will = true,
                                   .will.topic = BYTES("$SYS/broker/connection/x/state") };
    peer_connect(&a->rig, device, bridge, 0);
    bridge.client_id = BYTES("out");
    peer_connect(&b->rig, reader, bridge, 0);
    peer_subscribe(reader, "t", &(uint8_t){ 0 });
    settle();
    publish(device, "t", "x", 0, false);
    for (int i = 0; i < 3000 && !bk_core_stats(a->rig.core).drops[REASON_BRIDGE_LOOP]; i++) {
        sim_round(5);
        for (struct mqtt_frame frame; peer_next(reader, &frame);) {
            if (frame.type == MQTT_PUBLISH)
                publish(device, "t", "x", 0, false);
        }
    }
    assert_int_equal(bk_core_stats(a->rig.core).drops[REASON_BRIDGE_LOOP], 1);
    settle();
    assert_false(bk_core_find_session(b->rig.core, BYTES("out"))->held);
}

static void a_delayed_message_comes_once_though_the_leader_dies(void **state)
{
    (void)state;
    add_reader(c, 1);
    connect_to(b, device, "device", 0, false);
    publish(device, "$delayed/5/t", "late", 1, false);
    pass_seconds(4);
    assert_int_equal(bk_core_last_delayed_id(b->rig.core), bk_core_last_delayed_id(c->rig.core));
    expect_nothing(reader);
    sim_crash(a);
    pass_seconds(15);
    expect_message(reader, "late");
    sim_start(a);
    pass_seconds(10);
    expect_nothing(reader);
}

static void retained_qos0_costs_other_clients_nothing(void **state)
{
    (void)state;
    add_reader(b, 0);
    connect_to(a, device, "device", 0, false);
    connect_to(a, other, "other", 0, false);
    b->paused = true;
    publish(other, "state", "x", 0, true);
    settle();
    publish(device, "t", "plain", 0, false);
    settle();
    b->paused = false;
    settle();
    expect_message(reader, "plain");
}

static void a_member_that_leaves_as_it_is_chosen_gets_its_messages_in_order(void **state)
{
    (void)state;
    connect_to(b, reader, "reader", 1000, false);
    peer_subscribe(reader, "$share/g/t", &(uint8_t){ 1 });
    connect_to(c, device, "device", 0, false);
    publish(device, "t", "first", 1, false);
    sim_round(1);
    sim_pass_appends(c);
    peer_forget(reader);
    publish(device, "t", "second", 1, false);
    sim_turn(b);
    sim_turn(c);
    sim_pass_appends(b);
    sim_pass_appends(c);
    a->readable = sim_log_length() - 2; /* it chooses before it has read those two */
    sim_turn(a);
    settle();
    connect_to(b, reader, "reader", 1000, false);
    expect_message(reader, "first");
    expect_message(reader, "second");
}

static void a_large_qos0_message_reaches_a_member_on_any_node(void **state)
{
    (void)state;
    static char payload[300 << 10];
    memset(payload, 'x', sizeof payload - 1);
    connect_to(c, device, "device", 0, false);
    for (struct sim_node *node = a; node <= c; node++) {
        connect_to(node, reader, "reader", 0, false);
        peer_subscribe(reader, "$share/g/t", &(uint8_t){ 0 });
        settle();
        expect(reader, MQTT_SUBACK);
        publish(device, "t", payload, 0, false);
        settle();
        expect_message(reader, payload);
        expect_nothing(reader);
        peer_forget(reader);
        settle();
    }
    for (struct sim_node *node = a; node <= c; node++)
        assert_int_equal(node->rig.core->base.stats.dropped, 0);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(what_is_in_flight_moves_with_its_packet_id),
        TEST(qos0_goes_only_where_it_is_wanted_and_needs_no_log),
        TEST(qos0_and_retained_qos0_keep_their_order),
        TEST(a_stream_of_qos0_gets_off_the_log_again),
        TEST(a_loop_through_two_nodes_is_stopped),
        TEST(a_delayed_message_comes_once_though_the_leader_dies),
        TEST(retained_qos0_costs_other_clients_nothing),
        TEST(a_member_that_leaves_as_it_is_chosen_gets_its_messages_in_order),
        TEST(a_large_qos0_message_reaches_a_member_on_any_node),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
