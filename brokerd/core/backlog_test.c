/* Queues that are mostly on disk: numbered messages must come out once and in order, across crashes
 * and whatever is paged out, and damage must cost just what it touched. */
#include "brokerd/core/test_invariants.h"

#include "brokerd/core/configure.h"
#include "brokerd/core/messages.h"
#include "brokerd/core/usage.h"
#include "common/mqtt/decode.h"
#include "common/testing/test_random.h"

enum { READERS = 3, SEEDS = 12, STEPS = 2500, LARGE = 40000 };

struct reader {
    struct peer peer;
    uint32_t next;            /* the number that it expects */
    uint32_t missed;          /* how many it has had to skip */
    bool unreleased[1 << 16]; /* the QoS 2 packet ids that it has received */
};

static const char *const names[READERS] = { "one", "two", "three" };
static struct broker_settings settings;
static struct rig rig;
static struct peer writer;
static struct reader readers[READERS];
static uint32_t published;

static void prepare(struct rig *started)
{
    bk_core_configure(started->core, &settings);
    started->core->base.budget.bodies = LARGE;
}

static void start(void)
{
    rig_start(&rig);
    prepare(&rig);
    peer_connect(&rig, &writer, (struct mqtt_connect){ .client_id = BYTES("writer") }, 0);
}

static void restart(void)
{
    peer_forget(&writer);
    for (size_t i = 0; i < READERS; i++)
        peer_forget(&readers[i].peer);
    rig_crash(&rig);
    start();
}

static void connect_reader(size_t i, uint32_t expiry_s)
{
    peer_connect(&rig, &readers[i].peer, (struct mqtt_connect){ .client_id = bytes_str(names[i]) },
                 expiry_s);
}

static int set_up(void **state)
{
    (void)state;
    broker_settings_init(&settings);
    settings.queue_window_bytes = 8192;
    settings.max_inflight = 4;
    memset(readers, 0, sizeof readers);
    rig = (struct rig){ .prepare = prepare };
    published = 0;
    start();
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    peer_forget(&writer);
    for (size_t i = 0; i < READERS; i++)
        peer_forget(&readers[i].peer);
    assert_disk_is_whole(&rig);
    assert_all_given_back(&rig);
    rig_end(&rig);
    broker_settings_deinit(&settings);
    return 0;
}

/* Leaves them subscribed and away. */
static void enrol(size_t count, const char *filter)
{
    for (size_t i = 0; i < count; i++) {
        connect_reader(i, UINT32_MAX);
        peer_subscribe(&readers[i].peer, filter, &(uint8_t){ 2 });
        rig_commit(&rig);
        peer_forget(&readers[i].peer);
    }
}

static void publish(uint8_t qos, size_t size)
{
    static uint8_t payload[LARGE];
    memset(payload, (uint8_t)published, size);
    memcpy(payload, &published, sizeof published);
    published++;
    peer_publish(&writer, (struct mqtt_publish){ .topic = BYTES("t"),
                                                 .payload = bytes_of(payload, size),
                                                 .packet_id = 1,
                                                 .qos = qos });
    if (qos == 2)
        peer_ack(&writer, MQTT_PUBREL, 1);
}

static void take_message(struct reader *reader, const struct mqtt_frame *frame)
{
    struct mqtt_publish message;
    uint32_t number;
    assert_int_equal(mqtt_decode_publish(frame, MQTT_V5, &message).code, MQTT_SUCCESS);
    memcpy(&number, message.payload.ptr, sizeof number);
    assert_int_equal(message.payload.ptr[message.payload.len - 1], (uint8_t)number);
    if (message.qos < 2 || !reader->unreleased[message.packet_id]) {
        assert_true(number >= reader->next);
        reader->missed += number - reader->next;
        reader->next = number + 1;
    }
    reader->unreleased[message.packet_id] = message.qos == 2;
    if (message.qos)
        peer_ack(&reader->peer, message.qos == 1 ? MQTT_PUBACK : MQTT_PUBREC, message.packet_id);
}

/* Whether it had anything to read. */
static bool take(struct reader *reader)
{
    bool any = false;
    for (struct mqtt_frame frame; peer_next(&reader->peer, &frame); any = true) {
        struct mqtt_ack ack;
        if (frame.type == MQTT_PUBLISH)
            take_message(reader, &frame);
        if (frame.type != MQTT_PUBREL)
            continue;
        assert_int_equal(mqtt_decode_ack(&frame, MQTT_V5, &ack).code, MQTT_SUCCESS);
        reader->unreleased[ack.packet_id] = false;
        peer_ack(&reader->peer, MQTT_PUBCOMP, ack.packet_id);
    }
    return any;
}

static void drain(size_t i)
{
    if (!readers[i].peer.client)
        connect_reader(i, UINT32_MAX);
    do
        rig_commit(&rig);
    while (take(&readers[i]) || rig.journal.pending.len);
}

static size_t count_records(enum bk_record_kind kind)
{
    size_t count = 0;
    struct bk_change *changes = bk_overlay_sorted(&rig.disk);
    for (size_t i = 0; i < rig.disk.net_count; i++)
        count += changes[i].kind == kind;
    free(changes);
    return count;
}

static void assert_nothing_is_left(void)
{
    rig_commit(&rig);
    static const enum bk_record_kind kinds[] = { BK_RECORD_MESSAGE, BK_RECORD_DELIVERY,
                                                 BK_RECORD_BACKLOG, BK_RECORD_CHUNK,
                                                 BK_RECORD_PIN };
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
        assert_int_equal(count_records(kinds[i]), 0);
    assert_int_equal(bk_core_stats(rig.core).queued_messages, 0);
}

static void qos2_comes_once_and_in_order_across_crashes(void **state)
{
    uint64_t chunks = 0;
    uint64_t pins = 0;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        test_random_seed(seed);
        enrol(READERS, "t");
        uint32_t acknowledged = 0;
        for (size_t i = 0; i < STEPS; i++) {
            size_t who = test_random_below(READERS);
            uint32_t roll = test_random_below(100);
            if (roll < 45) {
                publish(2, roll == 0 ? LARGE : roll < 6 ? 1000 : 20);
            } else if (roll < 70) {
                take(&readers[who]);
            } else if (roll < 72) {
                connect_reader(who, UINT32_MAX);
            } else if (roll < 74) {
                peer_forget(&readers[who].peer);
            } else if (roll < 99) {
                rig_commit(&rig);
                acknowledged = published;
                chunks += count_records(BK_RECORD_CHUNK);
                pins += count_records(BK_RECORD_PIN);
            } else {
                restart();
                published = acknowledged;
            }
        }
        for (size_t i = 0; i < READERS; i++) {
            drain(i);
            assert_int_equal(readers[i].next, published);
            assert_int_equal(readers[i].missed, 0);
        }
        assert_nothing_is_left();
        tear_down(state);
        set_up(state);
    }
    assert_true(chunks > STEPS && pins > SEEDS);
}

static void a_backlog_takes_no_memory_and_a_start_does_not_read_it(void **state)
{
    (void)state;
    enrol(1, "t");
    for (size_t i = 0; i < 5000; i++)
        publish(1, 200);
    rig_commit(&rig);
    restart();
    assert_int_equal(bk_core_stats(rig.core).queued_messages, 5000);
    assert_true(bk_core_stats(rig.core).held_messages < 10);
    drain(0);
    assert_int_equal(readers[0].next, 5000);
    assert_int_equal(readers[0].missed, 0);
    assert_nothing_is_left();
}

static void qos0_keeps_its_place_among_messages_on_disk(void **state)
{
    (void)state;
    connect_reader(0, 0);
    peer_subscribe(&readers[0].peer, "t", &(uint8_t){ 1 });
    for (size_t i = 0; i < 1000; i++)
        publish(i % 7 != 6, 100);
    rig_commit(&rig);
    assert_true(count_records(BK_RECORD_CHUNK) > 10);
    drain(0);
    assert_int_equal(readers[0].next, 1000);
    assert_int_equal(readers[0].missed, 0);
}

static void a_start_deletes_the_backlog_of_a_clean_session(void **state)
{
    (void)state;
    connect_reader(0, 0);
    peer_subscribe(&readers[0].peer, "t", &(uint8_t){ 1 });
    for (size_t i = 0; i < 1000; i++)
        publish(1, 100);
    rig_commit(&rig);
    assert_true(count_records(BK_RECORD_CHUNK) > 10);
    restart();
    assert_nothing_is_left();
}

static void a_group_shares_out_its_backlog(void **state)
{
    (void)state;
    enrol(1, "$share/g/t");
    for (size_t i = 0; i < 1000; i++)
        publish(1, 100);
    rig_commit(&rig);
    assert_true(count_records(BK_RECORD_CHUNK) > 10);
    restart();
    drain(0);
    assert_int_equal(readers[0].next, 1000);
    assert_int_equal(readers[0].missed, 0);
    assert_nothing_is_left();
}

static void limits_hold_with_the_oldest_on_disk(void **state)
{
    (void)state;
    settings.max_queued_messages = 300;
    prepare(&rig);
    enrol(1, "t");
    for (size_t i = 1; i <= 1000; i++) {
        publish(1, 100);
        if (i % 37 == 0 || i == 1000)
            rig_commit(&rig);
    }
    assert_int_equal(bk_core_stats(rig.core).queued_messages, 300);
    assert_int_equal(bk_core_stats(rig.core).drops[REASON_QUEUE_FULL], 700);
    restart();
    struct bk_loss losses[BK_USAGE_MAX];
    uint64_t others;
    assert_int_equal(bk_core_losses(rig.core, losses, &others), 1);
    assert_true(bytes_equal(losses[0].name, BYTES("one")));
    assert_int_equal(losses[0].count, 700);
    drain(0);
    assert_int_equal(readers[0].missed, 700);
    assert_int_equal(readers[0].next, 1000);
}

static void the_only_message_that_waits_goes_to_disk_too(void **state)
{
    (void)state;
    for (size_t i = 0; i < READERS; i++) {
        connect_reader(i, 0);
        peer_subscribe(&readers[i].peer, "t", &(uint8_t){ 1 });
    }
    for (size_t i = 0; i < settings.max_inflight; i++)
        publish(1, 100);
    publish(1, LARGE);
    rig_commit(&rig);
    assert_in_range(rig.core->sessions.queues.window_bytes, 0, settings.queue_window_bytes);
    for (size_t i = 0; i < READERS; i++) {
        drain(i);
        assert_int_equal(readers[i].next, published);
        assert_int_equal(readers[i].missed, 0);
    }
    assert_nothing_is_left();
}

static void packet_ids_that_are_never_completed_count_as_in_flight(void **state)
{
    (void)state;
    settings.max_inflight = 1000;
    prepare(&rig);
    rig.core->base.budget.flight = 40000;
    connect_reader(0, 0);
    peer_subscribe(&readers[0].peer, "t", &(uint8_t){ 2 });
    for (uint16_t id = 1; id <= 200; id++) {
        publish(2, 10);
        peer_ack(&readers[0].peer, MQTT_PUBREC, id);
    }
    assert_in_range(bk_core_stats(rig.core).sent.messages, 10, 100);
    drain(0);
    assert_int_equal(readers[0].next, 200);
    assert_int_equal(readers[0].missed, 0);
}

static void notices_do_not_pile_up_while_the_store_fails(void **state)
{
    (void)state;
    enrol(1, "t");
    rig.core->base.budget.behind = 10000;
    rig.journal.failing = true;
    for (size_t i = 0; i < 1000; i++)
        bk_core_publish_notice(rig.core, BYTES("t"), BYTES("connected"));
    struct bk_stats stats = bk_core_stats(rig.core);
    assert_in_range(stats.queued_messages, 10, 500);
    assert_int_equal(stats.drops[REASON_STORE_FAILING], 1000 - stats.queued_messages);
}

/* Rewrites the nth chunk as a row that fails its checksum, or deletes it. Returns its count. */
static uint32_t damage_chunk(size_t nth, bool deletes)
{
    struct bk_change *changes = bk_overlay_sorted(&rig.disk);
    struct bk_change *change = changes;
    while (change->kind != BK_RECORD_CHUNK)
        change++;
    struct bk_record record;
    assert_true(bk_change_decode(change + nth, &record));
    uint32_t count = (uint32_t)record.chunk.count;
    struct bk_journal edit = { 0 };
    struct buf entries = { 0 };
    buf_append(&entries, record.chunk.entries);
    entries.ptr[entries.len / 2] ^= 1;
    record.chunk.entries = buf_bytes(&entries);
    record.chunk.count = 0;
    if (deletes)
        bk_journal_delete(&edit, record.kind, record.id);
    else
        bk_journal_update(&edit, &record);
    free(changes);
    assert_true(bk_overlay_add(&rig.disk, buf_bytes(&edit.pending)));
    buf_deinit(&edit.pending);
    buf_deinit(&entries);
    return count;
}

static void damage_costs_what_it_touched_and_is_counted(void **state)
{
    (void)state;
    enrol(1, "t");
    for (size_t i = 0; i < 1001; i++)
        publish(1, 100);
    rig_commit(&rig);
    damage_chunk(3, false);
    uint32_t lost = 1 + damage_chunk(count_records(BK_RECORD_CHUNK) - 1, true);
    lost += damage_chunk(7, true) + damage_chunk(0, true);
    publish(1, 100);
    drain(0);
    assert_int_equal(readers[0].next, 1002);
    assert_int_equal(readers[0].missed, lost);
    assert_int_equal(bk_core_stats(rig.core).drops[REASON_MESSAGE_UNREADABLE], lost);
    assert_nothing_is_left();
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(qos2_comes_once_and_in_order_across_crashes),
        TEST(a_backlog_takes_no_memory_and_a_start_does_not_read_it),
        TEST(qos0_keeps_its_place_among_messages_on_disk),
        TEST(a_start_deletes_the_backlog_of_a_clean_session),
        TEST(a_group_shares_out_its_backlog),
        TEST(limits_hold_with_the_oldest_on_disk),
        TEST(the_only_message_that_waits_goes_to_disk_too),
        TEST(packet_ids_that_are_never_completed_count_as_in_flight),
        TEST(notices_do_not_pile_up_while_the_store_fails),
        TEST(damage_costs_what_it_touched_and_is_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
