/* What sockets cannot show: the very moment at which things happen, and what waits for the disk. */
#include "brokerd/core/test_rig.h"

#include <stdio.h>

#include "brokerd/core/route/subscribe.h"
#include "common/mqtt/decode.h"

#define QOS(n) (&(uint8_t){ n })

static struct rig rig;
static struct peer reader;
static struct peer writer;

static struct mqtt_frame expect(struct peer *peer, enum mqtt_type type)
{
    struct mqtt_frame frame;
    rig_flush(&rig);
    assert_true(peer_next(peer, &frame));
    assert_int_equal(frame.type, type);
    return frame;
}

static void expect_nothing(struct peer *peer)
{
    rig_flush(&rig);
    assert_int_equal(peer->inbox.len, peer->read);
}

static struct mqtt_publish expect_message(struct peer *peer, const char *payload)
{
    struct mqtt_frame frame = expect(peer, MQTT_PUBLISH);
    struct mqtt_publish publish;
    assert_int_equal(mqtt_decode_publish(&frame, MQTT_V5, &publish).code, MQTT_SUCCESS);
    assert_true(bytes_equal(publish.payload, bytes_str(payload)));
    return publish;
}

static uint8_t expect_code(struct peer *peer, enum mqtt_type type)
{
    struct mqtt_frame frame = expect(peer, type);
    struct mqtt_ack ack;
    assert_int_equal(mqtt_decode_ack(&frame, MQTT_V5, &ack).code, MQTT_SUCCESS);
    return ack.code;
}

static void join(struct peer *peer, const char *id, uint32_t expiry_s)
{
    peer_connect(&rig, peer, (struct mqtt_connect){ .client_id = bytes_str(id) }, expiry_s);
    rig_commit(&rig);
    expect(peer, MQTT_CONNACK);
}

static void listen_to(const char *filter, uint8_t qos)
{
    peer_subscribe(&reader, filter, &qos);
    rig_commit(&rig);
    expect(&reader, MQTT_SUBACK);
}

static void send_text(const char *topic, const char *payload, uint8_t qos, bool retain)
{
    peer_publish(&writer, (struct mqtt_publish){ .topic = bytes_str(topic),
                                                 .payload = bytes_str(payload),
                                                 .packet_id = 9,
                                                 .qos = qos,
                                                 .retain = retain });
}

static int set_up(void **state)
{
    (void)state;
    rig = (struct rig){ 0 };
    rig_start(&rig);
    join(&reader, "reader", 60);
    join(&writer, "writer", 0);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    rig_end(&rig);
    peer_forget(&reader);
    peer_forget(&writer);
    return 0;
}

static void acknowledgement_waits_for_its_commit(void **state)
{
    (void)state;
    peer_subscribe(&reader, "t", QOS(1));
    expect_nothing(&reader);
    rig_commit(&rig);
    expect(&reader, MQTT_SUBACK);

    send_text("nobody", "x", 1, false);
    expect(&writer, MQTT_PUBACK);
    send_text("t", "x", 1, false);
    send_text("nobody", "x", 1, false);
    expect_message(&reader, "x");
    expect_nothing(&writer);
    rig_commit(&rig);
    expect(&writer, MQTT_PUBACK);
    expect(&writer, MQTT_PUBACK);
}

static void earlier_commit_releases_earlier_acknowledgements(void **state)
{
    (void)state;
    send_text("a", "x", 1, true);
    rig_flush(&rig);
    uint64_t first = rig.journal.written;
    send_text("b", "x", 1, true);
    rig.journal.committed = first;
    bk_core_store_progressed(rig.core, NULL);
    expect(&writer, MQTT_PUBACK);
    expect_nothing(&writer);
}

static void qos2_leaves_only_what_a_crash_would_repeat(void **state)
{
    (void)state;
    listen_to("t", 2);
    send_text("t", "x", 2, false);
    expect_nothing(&reader);
    rig_commit(&rig);
    uint16_t id = expect_message(&reader, "x").packet_id;
    peer_ack(&reader, MQTT_PUBREC, id);
    expect_nothing(&reader);

    rig_crash(&rig);
    rig_start(&rig);
    join(&reader, "reader", 60);
    struct mqtt_publish again = expect_message(&reader, "x");
    assert_true(again.dup);
    assert_int_equal(again.packet_id, id);
    peer_ack(&reader, MQTT_PUBREC, id);
    rig_commit(&rig);
    expect(&reader, MQTT_PUBREL);

    rig_crash(&rig);
    rig_start(&rig);
    join(&reader, "reader", 60);
    expect(&reader, MQTT_PUBREL);
    expect_nothing(&reader);
}

static void failing_store_takes_back_waiting_acknowledgements(void **state)
{
    (void)state;
    send_text("a", "x", 1, true);
    peer_subscribe(&reader, "t", QOS(1));
    rig_flush(&rig);
    rig.journal.failing = true;
    bk_core_store_progressed(rig.core, NULL);
    assert_int_equal(expect_code(&writer, MQTT_PUBACK), MQTT_UNSPECIFIED_ERROR);
    assert_int_equal(expect_code(&reader, MQTT_DISCONNECT), MQTT_UNSPECIFIED_ERROR);
    assert_null(reader.client);

    send_text("b", "x", 1, true);
    assert_int_equal(expect_code(&writer, MQTT_PUBACK), MQTT_UNSPECIFIED_ERROR);
    send_text("b", "x", 1, false);
    assert_int_equal(expect_code(&writer, MQTT_PUBACK), MQTT_SUCCESS);
}

static void keep_alive_ends_at_one_and_a_half_times(void **state)
{
    (void)state;
    peer_connect(&rig, &writer,
                 (struct mqtt_connect){ .client_id = BYTES("k"), .keep_alive_s = 10 }, 0);
    expect(&writer, MQTT_CONNACK);
    rig_pass(&rig, 9000);
    send_text("t", "x", 0, false);
    rig_pass(&rig, 14999);
    expect_nothing(&writer);
    rig_pass(&rig, 1);
    assert_int_equal(expect_code(&writer, MQTT_DISCONNECT), MQTT_KEEP_ALIVE_TIMEOUT);
}

static void longest_delay_survives_a_crash_and_keeps_order(void **state)
{
    (void)state;
    send_text("$delayed/4294967/t", "1", 0, false);
    send_text("$delayed/4294967/t", "2", 0, false);
    rig_commit(&rig);
    rig_crash(&rig);
    rig_start(&rig);
    join(&reader, "reader", 60);
    listen_to("t", 0);
    rig_pass(&rig, 4294967000LL - 1);
    expect_nothing(&reader);
    assert_int_equal(rig.due_ms, rig.now_ms + 1);
    rig_pass(&rig, 1);
    expect_message(&reader, "1");
    expect_message(&reader, "2");
}

static void packet_id_in_flight_is_skipped_when_ids_wrap(void **state)
{
    (void)state;
    join(&reader, "clean", 0);
    listen_to("t", 1);
    send_text("t", "x", 1, false);
    uint16_t held = expect_message(&reader, "x").packet_id;
    for (size_t i = 0; i < 2 * UINT16_MAX; i++) {
        send_text("t", "x", 1, false);
        uint16_t id = expect_message(&reader, "x").packet_id;
        assert_int_not_equal(id, held);
        peer_ack(&reader, MQTT_PUBACK, id);
    }
}

static void retained_replay_resumes_after_a_crash(void **state)
{
    (void)state;
    rig.core->base.settings.max_inflight = 1;
    send_text("r/1", "1", 0, true);
    send_text("r/2", "2", 2, true);
    expect_nothing(&writer);
    send_text("r/3", "3", 1, true);
    listen_to("r/+", 1);
    expect_message(&reader, "1");
    expect_message(&reader, "2");
    expect_nothing(&reader);
    rig_commit(&rig);

    rig_crash(&rig);
    rig_start(&rig);
    join(&reader, "reader", 60);
    assert_true(expect_message(&reader, "2").dup);
    assert_true(expect_message(&reader, "3").retain);
    expect_nothing(&reader);
}

static void qos2_leaves_a_stored_backlog_before_it_reaches_a_clean_member(void **state)
{
    (void)state;
    listen_to("$share/g/t", 2);
    peer_forget(&reader);
    send_text("t", "x", 2, false);
    rig_commit(&rig);
    join(&reader, "clean", 0);
    peer_subscribe(&reader, "$share/g/t", QOS(2));
    expect(&reader, MQTT_SUBACK);
    expect_nothing(&reader);
    rig_commit(&rig);
    expect_message(&reader, "x");

    rig_crash(&rig);
    rig_start(&rig);
    join(&reader, "reader", 60);
    rig_commit(&rig);
    expect_nothing(&reader);
}

static void id_of_an_ended_group_is_not_given_out_again(void **state)
{
    (void)state;
    listen_to("$share/g/t", 1);
    uint64_t id =
        bk_session_find(&rig.core->sessions, BK_KIND_GROUP, BYTES("$share/g/t"))->queue.id;
    send_text("t", "x", 1, false);
    peer_subscribe(&reader, "$share/g/t", NULL);
    rig_commit(&rig);

    rig_crash(&rig);
    rig_start(&rig);
    join(&writer, "writer", 0);
    assert_true(bk_client_session(writer.client)->queue.id > id);
}

static void searches_of_one_turn_share_their_steps(void **state)
{
    (void)state;
    char topic[16];
    for (int i = 0; i < 1500; i++) {
        (void)snprintf(topic, sizeof topic, "r/%d", i);
        send_text(topic, "x", 0, true);
    }
    join(&reader, "clean", 0);
    for (int i = 0; i < 10; i++)
        peer_subscribe(&reader, "r/+", QOS(0));
    assert_in_range(bk_client_session(reader.client)->messages_sent, 1500, 2999);
    uint64_t before = bk_client_session(reader.client)->messages_sent;
    rig_flush(&rig);
    assert_int_equal(bk_client_session(reader.client)->messages_sent, before + 1500);
}

static void swamped_store_refuses_those_who_would_add_to_it(void **state)
{
    (void)state;
    rig.journal.writing_bytes = 1 << 30;
    send_text("nobody", "x", 1, false);
    assert_int_equal(expect_code(&writer, MQTT_PUBACK), MQTT_SUCCESS);
    send_text("a", "x", 1, true);
    assert_int_equal(expect_code(&writer, MQTT_PUBACK), MQTT_UNSPECIFIED_ERROR);
    struct mqtt_connect connect = { .client_id = BYTES("late"),
                                    .has_will = true,
                                    .will.topic = BYTES("will") };
    peer_connect(&rig, &writer, connect, 0);
    assert_int_equal(expect(&writer, MQTT_CONNACK).body.ptr[1], MQTT_SERVER_UNAVAILABLE);
    assert_int_equal(rig.journal.pending.len, 0);
}

static void identifiers_count_towards_the_bytes_of_a_queue(void **state)
{
    (void)state;
    struct bk_session *session = bk_client_session(reader.client);
    bk_subscribe(&rig.core->router, session, BYTES("a"), 1, 0);
    bk_subscribe(&rig.core->router, session, BYTES("b"), 1, 1);
    peer_forget(&reader);
    send_text("a", "x", 1, false);
    size_t plain = bk_queue_waiting_bytes(&session->queue);
    send_text("b", "x", 1, false);
    assert_int_equal(bk_queue_waiting_bytes(&session->queue), 2 * plain + 2);
}

static void client_that_never_reads_is_no_longer_read(void **state)
{
    (void)state;
    writer.room = 0;
    size_t sent = 0;
    for (; !writer.paused && sent < 1000000; sent++)
        send_text("nobody", "x", 1, false);
    assert_true(writer.paused);
    writer.room = SIZE_MAX;
    bk_connection_writable(writer.client);
    rig_flush(&rig);
    assert_false(writer.paused);
    assert_int_equal(writer.inbox.len - writer.read, sent * 4);
}

static void idle_core_asks_for_no_wake_up(void **state)
{
    (void)state;
    rig_pass(&rig, 60000);
    assert_int_equal(rig.due_ms, BK_NEVER);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(acknowledgement_waits_for_its_commit),
        TEST(earlier_commit_releases_earlier_acknowledgements),
        TEST(qos2_leaves_only_what_a_crash_would_repeat),
        TEST(failing_store_takes_back_waiting_acknowledgements),
        TEST(keep_alive_ends_at_one_and_a_half_times),
        TEST(longest_delay_survives_a_crash_and_keeps_order),
        TEST(packet_id_in_flight_is_skipped_when_ids_wrap),
        TEST(retained_replay_resumes_after_a_crash),
        TEST(qos2_leaves_a_stored_backlog_before_it_reaches_a_clean_member),
        TEST(id_of_an_ended_group_is_not_given_out_again),
        TEST(searches_of_one_turn_share_their_steps),
        TEST(identifiers_count_towards_the_bytes_of_a_queue),
        TEST(swamped_store_refuses_those_who_would_add_to_it),
        TEST(client_that_never_reads_is_no_longer_read),
        TEST(idle_core_asks_for_no_wake_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
