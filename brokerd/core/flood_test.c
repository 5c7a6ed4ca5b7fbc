/* Flood control against the test's own clock, which no busy machine can slow. */
#include "brokerd/core/test_rig.h"

enum { SECONDS = 10, PAYLOAD_BYTES = 94, PACKET_BYTES = 100 };

/* Sends more than can pass, with a keep-alive of 1 s, and wakes the core only when it asks, or up
 * to late_ms after. Returns how many messages were handled. */
static uint64_t flood(struct broker_settings rates, uint64_t offered, int64_t late_ms)
{
    static const uint8_t payload[PAYLOAD_BYTES];
    struct rig rig = { 0 };
    struct peer peer = { 0 };
    rig_start(&rig);
    peer_connect(&rig, &peer, (struct mqtt_connect){ .client_id = BYTES("c"), .keep_alive_s = 1 },
                 0);
    rig.core->base.settings.messages_per_second = rates.messages_per_second;
    rig.core->base.settings.message_burst = rates.message_burst;
    rig.core->base.settings.bytes_per_second = rates.bytes_per_second;
    rig.core->base.settings.byte_burst = rates.byte_burst;

    struct buf packets = { 0 };
    struct mqtt_publish publish = { .topic = BYTES("t"),
                                    .payload = bytes_of(payload, sizeof payload) };
    for (uint64_t i = 0; i < offered; i++)
        mqtt_encode_publish(&packets, MQTT_V5, &publish);
    assert_int_equal(packets.len, offered * PACKET_BYTES);
    peer_send(&peer, &packets);
    rig_flush(&rig);

    int64_t turns = 0;
    for (int64_t end_ms = rig.now_ms + SECONDS * INT64_C(1000); rig.due_ms <= end_ms; turns++)
        rig_pass(&rig, rig.due_ms - rig.now_ms + turns % (late_ms + 1));
    assert_in_range(turns, 1, SECONDS * 200);
    assert_non_null(peer.client);
    assert_true(peer.paused);
    assert_int_equal(bk_core_stats(rig.core).dropped, 0);

    uint64_t handled = bk_core_stats(rig.core).received.messages;
    peer_forget(&peer);
    rig_end(&rig);
    return handled;
}

static void check_rate(struct broker_settings rates, uint64_t expected)
{
    for (int64_t late_ms = 0; late_ms <= 15; late_ms += 15)
        assert_in_range(flood(rates, 2 * expected, late_ms), expected - expected / 100,
                        expected + expected / 100);
}

static void a_flood_gets_its_burst_and_its_rate(void **state)
{
    (void)state;
    check_rate((struct broker_settings){ .messages_per_second = 1, .message_burst = 1 }, 11);
    check_rate((struct broker_settings){ .messages_per_second = 200, .message_burst = 100 }, 2100);
    check_rate((struct broker_settings){ .messages_per_second = 3000, .message_burst = 1 }, 30001);
    check_rate((struct broker_settings){ .messages_per_second = 200 }, 2200);
}

static void the_stricter_of_the_two_rates_holds(void **state)
{
    (void)state;
    check_rate((struct broker_settings){ .messages_per_second = 200, .bytes_per_second = 5000 },
               550);
    check_rate((struct broker_settings){ .messages_per_second = 20, .bytes_per_second = 5000 },
               220);
}

static void waits_longer_than_the_keep_alive_close_nothing(void **state)
{
    (void)state;
    check_rate((struct broker_settings){ .bytes_per_second = 25, .byte_burst = PACKET_BYTES }, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flood_gets_its_burst_and_its_rate),
        cmocka_unit_test(the_stricter_of_the_two_rates_holds),
        cmocka_unit_test(waits_longer_than_the_keep_alive_close_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
