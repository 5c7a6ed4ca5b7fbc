/* Costly packets are spread over turns, in order, and others are answered in between. */
#include "brokerd/core/base/effort.h"

#include "brokerd/core/test_rig.h"
#include "common/mqtt/decode.h"

enum { LEVELS = 12, FILTERS = 1 << LEVELS, MESSAGES = 400 };

#define TOPIC "a/a/a/a/a/a/a/a/a/a/a/a"

struct scene {
    struct rig rig;
    struct peer heavy;
    struct peer light;
};

static int set_up(void **state)
{
    struct scene *s = *state = mem_zalloc(sizeof *s);
    rig_start(&s->rig);
    peer_connect(&s->rig, &s->heavy, (struct mqtt_connect){ .client_id = BYTES("heavy") }, 0);
    peer_connect(&s->rig, &s->light, (struct mqtt_connect){ .client_id = BYTES("light") }, 0);
    rig_flush(&s->rig);
    s->heavy.read = s->heavy.inbox.len;
    s->light.read = s->light.inbox.len;
    return 0;
}

static int tear_down(void **state)
{
    struct scene *s = *state;
    peer_forget(&s->heavy);
    peer_forget(&s->light);
    rig_end(&s->rig);
    free(s);
    return 0;
}

static void expect(struct peer *peer, enum mqtt_type type, struct mqtt_frame *frame)
{
    assert_true(peer_next(peer, frame));
    assert_int_equal(frame->type, type);
}

static void send_ping(struct peer *peer)
{
    struct buf packet = { 0 };
    mqtt_encode_bare(&packet, MQTT_PINGREQ, 0);
    peer_send(peer, &packet);
}

/* One turn, which answers the light client and leaves work for the next. */
static void take_busy_turn(struct scene *s)
{
    struct mqtt_frame frame;
    send_ping(&s->light);
    assert_true(bk_core_flush(s->rig.core) <= s->rig.now_ms);
    expect(&s->light, MQTT_PINGRESP, &frame);
}

/* Every way to write TOPIC with '+', as often as asked. */
static void send_filters(struct peer *peer, enum mqtt_type type, size_t rounds)
{
    struct buf items = { 0 };
    struct buf packet = { 0 };
    for (size_t i = 0; i < rounds * FILTERS; i++) {
        char filter[] = TOPIC;
        for (size_t level = 0; level < LEVELS; level++)
            filter[2 * level] = i >> level & 1 ? '+' : 'a';
        uint8_t qos = (uint8_t)(i % 3);
        mqtt_filter_add(&items, bytes_str(filter), type == MQTT_SUBSCRIBE ? &qos : NULL);
    }
    mqtt_encode_list(&packet, type, MQTT_V5,
                     &(struct mqtt_list){ .packet_id = 7, .items = buf_bytes(&items) });
    peer_send(peer, &packet);
    buf_deinit(&items);
}

static void send_messages(struct peer *peer, const char *topic)
{
    struct buf packets = { 0 };
    for (size_t i = 0; i < MESSAGES; i++)
        mqtt_encode_publish(
            &packets, MQTT_V5,
            &(struct mqtt_publish){ .topic = bytes_str(topic), .payload = bytes_of(&i, sizeof i) });
    peer_send(peer, &packets);
}

static void overlap(struct scene *s)
{
    send_filters(&s->heavy, MQTT_SUBSCRIBE, 1);
    rig_flush(&s->rig);
    s->heavy.read = s->heavy.inbox.len;
}

static void expect_messages_in_order(struct peer *peer)
{
    for (size_t i = 0; i < MESSAGES; i++) {
        struct mqtt_frame frame;
        expect(peer, MQTT_PUBLISH, &frame);
        assert_memory_equal(frame.body.ptr + frame.body.len - sizeof i, &i, sizeof i);
    }
}

static void a_long_list_of_filters_gets_one_answer_before_what_follows(void **state)
{
    enum { ROUNDS = 4, COUNT = ROUNDS * FILTERS };
    struct scene *s = *state;
    for (int subscribes = 1; subscribes >= 0; subscribes--) {
        struct mqtt_frame frame;
        struct mqtt_list list;
        send_filters(&s->heavy, subscribes ? MQTT_SUBSCRIBE : MQTT_UNSUBSCRIBE, ROUNDS);
        send_ping(&s->heavy);
        take_busy_turn(s);
        assert_true(s->heavy.paused);
        assert_false(peer_next(&s->heavy, &frame));

        rig_flush(&s->rig);
        expect(&s->heavy, subscribes ? MQTT_SUBACK : MQTT_UNSUBACK, &frame);
        assert_int_equal(mqtt_decode_list(&frame, MQTT_V5, &list).code, MQTT_SUCCESS);
        assert_int_equal(list.packet_id, 7);
        assert_int_equal(list.items.len, COUNT);
        for (size_t i = 0; i < COUNT; i++) {
            size_t removal = i < FILTERS ? MQTT_SUCCESS : MQTT_NO_SUBSCRIPTION_EXISTED;
            assert_int_equal(list.items.ptr[i], subscribes ? i % 3 : removal);
        }
        expect(&s->heavy, MQTT_PINGRESP, &frame);
        assert_false(s->heavy.paused);
    }
}

static void a_list_is_given_up_with_its_connection(void **state)
{
    struct scene *s = *state;
    send_filters(&s->heavy, MQTT_SUBSCRIBE, 4);
    take_busy_turn(s);
    peer_forget(&s->heavy);
    rig_flush(&s->rig);
    assert_int_equal(bk_core_stats(s->rig.core).subscriptions, 0);
    assert_int_equal(s->rig.core->clients.timers.count, 1);
}

static void messages_that_match_many_filters_take_several_turns(void **state)
{
    struct scene *s = *state;
    overlap(s);
    send_messages(&s->heavy, TOPIC);
    take_busy_turn(s);
    assert_in_range(bk_core_stats(s->rig.core).sent.messages, 1, MESSAGES / 4);
    rig_flush(&s->rig);
    expect_messages_in_order(&s->heavy);
}

static void what_a_client_sent_before_it_hung_up_is_still_routed(void **state)
{
    struct scene *s = *state;
    overlap(s);
    send_messages(&s->light, TOPIC);
    peer_forget(&s->light);
    rig_flush(&s->rig);
    expect_messages_in_order(&s->heavy);
    assert_int_equal(bk_core_stats(s->rig.core).connected, 1);
}

static void delayed_messages_that_fall_due_together_take_several_turns(void **state)
{
    struct scene *s = *state;
    overlap(s);
    send_messages(&s->heavy, "$delayed/1/" TOPIC);
    rig_commit(&s->rig);
    s->rig.now_ms += 1001;
    bk_core_set_time(s->rig.core, s->rig.now_ms, bk_core_utc_ms(s->rig.core) + 1001);
    take_busy_turn(s);
    assert_in_range(bk_core_stats(s->rig.core).sent.messages, 1, MESSAGES / 4);
    rig_flush(&s->rig);
    expect_messages_in_order(&s->heavy);
}

static void acknowledgements_of_nothing_take_several_turns(void **state)
{
    struct scene *s = *state;
    const uint8_t qos = 1;
    peer_subscribe(&s->heavy, "t", &qos);
    for (int i = 0; i < 1000; i++)
        peer_publish(&s->light,
                     (struct mqtt_publish){ .topic = BYTES("t"), .qos = 1, .packet_id = 1 });
    rig_flush(&s->rig);
    s->light.read = s->light.inbox.len;

    struct buf packets = { 0 };
    for (int i = 0; i < 4 * BK_EFFORT_PER_TURN / 1000; i++)
        mqtt_write_ack(buf_extend(&packets, 4), MQTT_PUBACK, 60000, false, 0);
    peer_send(&s->heavy, &packets);
    take_busy_turn(s);
    rig_flush(&s->rig);
    assert_false(s->heavy.paused);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(a_long_list_of_filters_gets_one_answer_before_what_follows),
        TEST(a_list_is_given_up_with_its_connection),
        TEST(messages_that_match_many_filters_take_several_turns),
        TEST(what_a_client_sent_before_it_hung_up_is_still_routed),
        TEST(delayed_messages_that_fall_due_together_take_several_turns),
        TEST(acknowledgements_of_nothing_take_several_turns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
