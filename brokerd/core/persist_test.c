/* Random conversations under tight limits. Whatever happens, the disk must hold just what the
 * core does, and every count must come back to nothing. */
#include "brokerd/core/test_invariants.h"

#include "common/mqtt/decode.h"
#include "common/testing/test_random.h"

enum { PEERS = 6, SEEDS = 40, STEPS = 3000 };

static const char *const topics[] = { "a", "a/b", "a/c", "b/b", "$delayed/2/a" };
static const char *const filters[] = { "a", "a/+", "#", "+/b", "$share/g/a/#", "$share/h/#" };
static const char *const names[] = { "one", "two", "three", "four" };
static const uint8_t filler[3000];

#define ANY(array) ((array)[test_random_below(ARRAY_LEN(array))])

static struct mqtt_publish any_message(struct buf *properties)
{
    static const size_t sizes[] = { 0, 1, 100, sizeof filler };
    if (test_random_below(4) == 0)
        mqtt_add_number(properties, MQTT_PROP_MESSAGE_EXPIRY, test_random_below(4));
    return (struct mqtt_publish){ .topic = bytes_str(ANY(topics)),
                                  .payload = bytes_of(filler, ANY(sizes)),
                                  .properties.encoded = buf_bytes(properties),
                                  .packet_id = (uint16_t)(1 + test_random_below(8)),
                                  .qos = (uint8_t)test_random_below(3),
                                  .retain = test_random_below(3) == 0 };
}

static void connect_any(struct rig *rig, struct peer *peer, struct buf *properties)
{
    static const uint32_t expiries[] = { 0, 3, 1000, UINT32_MAX };
    mqtt_add_number(properties, MQTT_PROP_WILL_DELAY, test_random_below(3));
    struct mqtt_connect connect = { .client_id = bytes_str(ANY(names)),
                                    .clean_start = test_random_below(5) == 0,
                                    .has_will = test_random_below(2),
                                    .will = any_message(properties) };
    peer_connect(rig, peer, connect, ANY(expiries));
}

/* Answers what it has been sent, though not always. */
static void answer(struct peer *peer)
{
    for (struct mqtt_frame frame; peer_next(peer, &frame);) {
        struct mqtt_publish publish;
        struct mqtt_ack ack;
        if (test_random_below(10) == 0)
            continue;
        if (frame.type == MQTT_PUBLISH) {
            assert_int_equal(mqtt_decode_publish(&frame, MQTT_V5, &publish).code, MQTT_SUCCESS);
            if (publish.qos)
                peer_ack(peer, publish.qos == 1 ? MQTT_PUBACK : MQTT_PUBREC, publish.packet_id);
        } else if (frame.type == MQTT_PUBREC || frame.type == MQTT_PUBREL) {
            assert_int_equal(mqtt_decode_ack(&frame, MQTT_V5, &ack).code, MQTT_SUCCESS);
            peer_ack(peer, frame.type + 1, ack.packet_id);
        }
    }
}

static void step(struct rig *rig, struct peer *peer)
{
    struct buf properties = { 0 };
    uint32_t roll = test_random_below(100);
    if (!peer->client || roll < 3) {
        connect_any(rig, peer, &properties);
    } else if (roll < 5) {
        peer_forget(peer);
    } else if (roll < 15) {
        peer_subscribe(peer, ANY(filters), &(uint8_t){ (uint8_t)test_random_below(3) });
    } else if (roll < 19) {
        peer_subscribe(peer, ANY(filters), NULL);
    } else if (roll < 55) {
        peer_publish(peer, any_message(&properties));
    } else if (roll < 75) {
        answer(peer);
    } else if (roll < 82) {
        peer->room = test_random_below(3) ? SIZE_MAX : test_random_below(5000);
        bk_connection_writable(peer->client);
    } else if (roll < 83) {
        rig->journal.failing = true;
        bk_core_store_progressed(rig->core, NULL);
    } else if (roll < 90) {
        rig_pass(rig, test_random_below(1500));
    } else {
        rig_commit(rig);
    }
    buf_deinit(&properties);
}

static void tighten(struct bk_core *core)
{
    core->base.settings.max_inflight = 1 + test_random_below(6);
    core->base.settings.max_queued_messages = 1 + test_random_below(20);
    core->base.settings.max_queued_bytes = 20000;
    core->base.settings.max_total_queued_bytes = 30000;
    core->base.settings.max_retained_bytes = 7000;
    core->base.settings.max_offline_sessions = 2;
    core->base.settings.queue_overflow = test_random_below(2);
    core->base.settings.queue_window_bytes = 1024 << test_random_below(6);
    bk_accounts_budget(&core->accounts);
    core->base.budget.bodies = test_random_below(3) * sizeof filler;
}

static void disk_follows_the_core(void **state)
{
    (void)state;
    uint64_t delivered = 0;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        test_random_seed(seed);
        struct rig rig = { 0 };
        struct peer peers[PEERS] = { 0 };
        rig_start(&rig);
        tighten(rig.core);
        for (size_t i = 1; i <= STEPS; i++) {
            step(&rig, &ANY(peers));
            if (i % 50 == 0)
                assert_disk_is_whole(&rig);
            if (i % 333 == 0) {
                delivered += bk_core_stats(rig.core).sent.messages;
                rig_crash(&rig);
                rig_start(&rig);
                tighten(rig.core);
                assert_disk_is_whole(&rig);
            }
        }
        for (size_t i = 0; i < PEERS; i++)
            peer_forget(&peers[i]);
        assert_all_given_back(&rig);
        rig_end(&rig);
    }
    assert_true(delivered > SEEDS * STEPS / 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(disk_follows_the_core) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
