/* What a node of a cluster does in particular situations. delivery_test.c has those of
 * messages, and agreement_test.c the random ones. */
#include "brokerd/core/configure.h"
#include "brokerd/core/messages.h"
#include "brokerd/core/replica/codec.h"
#include "brokerd/core/sessions.h"
#include "brokerd/core/test_node.h"

static void a_node_that_is_cut_off_acknowledges_nothing(void **state)
{
    (void)state;
    connect_to(c, device, "device", 0, false);
    c->cut_off = true;
    publish(device, "t", "x", 1, false);
    pass_seconds(5);
    struct buf ping = { 0 };
    mqtt_encode_bare(&ping, MQTT_PINGREQ, 0);
    peer_send(device, &ping);
    pass_seconds(14);
    expect(device, MQTT_PINGRESP);
    expect_nothing(device);
    pass_seconds(2);
    expect(device, MQTT_DISCONNECT);
    assert_int_equal(bk_node_state(c->rig.core), BK_NODE_JOINING);
    assert_true(view_of(a).members[2].lost);

    begin_connect(&c->rig, device, "device", 0, false);
    settle();
    assert_int_equal(expect_connack(device).code, MQTT_SERVER_UNAVAILABLE);
    c->cut_off = false;
    sim_await_serving(c);
    assert_true(view_of(a).members[2].live);
}

static void the_will_of_a_dead_nodes_client_comes_once_after_its_grace(void **state)
{
    (void)state;
    int grace_s = (int)bk_core_settings(a->rig.core)->will_grace_s;
    add_reader(b, 1);
    connect_to(a, device, "device", 0, true);
    connect_to(a, other, "other", 0, true);
    sim_crash(a);
    pass_seconds(12);
    assert_true(bk_node_leads(b->rig.core));
    connect_to(c, other, "other", 0, true);
    pass_seconds(grace_s - 5);
    expect_nothing(reader);
    pass_seconds(6);
    expect_message(reader, "gone");
    sim_start(a);
    pass_seconds(2 * grace_s);
    expect_nothing(reader);
    assert_false(bk_node_leads(a->rig.core));
}

static void a_client_that_moves_before_its_node_is_found_dead_has_no_will_published(void **state)
{
    (void)state;
    add_reader(b, 1);
    connect_to(a, device, "device", 100, true);
    sim_crash(a);
    begin_connect(&c->rig, device, "device", 100, true);
    pass_seconds(3);
    assert_true(expect_connack(device).session_present);
    pass_seconds(60);
    expect_nothing(reader);
}

static void a_drain_hands_on_the_lead_and_publishes_no_will(void **state)
{
    (void)state;
    add_reader(b, 1);
    connect_to(a, device, "device", 0, true);
    assert_true(bk_node_leads(a->rig.core));
    assert_true(bk_node_drain(a->rig.core, 10, 5));
    pass_seconds(4);
    expect_nothing(device);
    connect_to(a, other, "other", 0, false);
    pass_seconds(2);
    expect(device, MQTT_DISCONNECT);
    expect(other, MQTT_DISCONNECT);
    begin_connect(&a->rig, other, "other", 0, false);
    settle();
    assert_int_not_equal(expect_connack(other).code, MQTT_SUCCESS);
    assert_false(bk_node_leads(a->rig.core));
    assert_true(bk_node_leads(b->rig.core));
    connect_to(c, device, "device", 0, true);
    bk_node_leave(a->rig.core);
    settle();
    assert_int_equal(bk_node_state(a->rig.core), BK_NODE_LEFT);
    pass_seconds(60);
    expect_nothing(reader);
    assert_false(view_of(b).members[0].live || view_of(b).members[0].lost);
    assert_true(bk_node_forget(b->rig.core, a->name));
    assert_false(bk_node_forget(b->rig.core, c->name));
    settle();
    assert_int_equal(view_of(c).member_count, 2);
}

static void sessions_expire_and_are_evicted_on_all_nodes(void **state)
{
    (void)state;
    for (struct sim_node *node = a; node <= c; node++)
        node->rig.core->base.settings.max_offline_sessions = 2;
    const char *const ids[] = { "oldest", "brief", "kept" };
    for (size_t i = 0; i < ARRAY_LEN(ids); i++) {
        connect_to(b, device, ids[i], i == 1 ? 3 : 1000, false);
        peer_forget(device);
        settle();
    }
    for (struct sim_node *node = a; node <= c; node++)
        assert_true(!bk_core_find_session(node->rig.core, BYTES("oldest")) &&
                    bk_core_find_session(node->rig.core, BYTES("brief")));
    pass_seconds(4);
    for (struct sim_node *node = a; node <= c; node++)
        assert_true(!bk_core_find_session(node->rig.core, BYTES("brief")) &&
                    bk_core_find_session(node->rig.core, BYTES("kept")));
}

static void of_two_changes_of_one_file_the_second_has_no_effect(void **state)
{
    (void)state;
    assert_true(bk_node_propose(a->rig.core, "", "one", BYTES("{}")));
    assert_true(bk_node_propose(b->rig.core, "", "two", BYTES("{}")));
    assert_int_equal(bk_node_proposal(a->rig.core), BK_PROPOSAL_PENDING);
    settle();
    assert_int_equal(bk_node_proposal(a->rig.core), BK_PROPOSAL_ACCEPTED);
    assert_int_equal(bk_node_proposal(b->rig.core), BK_PROPOSAL_OUTDATED);
    for (struct sim_node *node = a; node <= c; node++)
        assert_string_equal(node->digest, "one");
}

static void a_node_whose_users_were_put_back_does_not_serve(void **state)
{
    (void)state;
    assert_true(bk_node_propose(a->rig.core, "", "one", BYTES("{}")));
    pass_seconds(31); /* until its store has passed that record */
    sim_crash(c);
    strcpy(c->digest, "older");
    sim_start(c);
    pass_seconds(10);
    assert_int_equal(view_of(c).halt, BK_HALT_DISAGREES);
}

static bool banned_by_the_file(void *context, const struct bk_login *who)
{
    const struct sim_node *node = context;
    return *node->digest && bytes_equal(who->client_id, BYTES("device"));
}

static void a_node_that_lags_passes_nothing_on_for_a_client_that_is_shut_out(void **state)
{
    (void)state;
    add_reader(a, 1);
    connect_to(c, device, "device", 1000, false);
    connect_to(c, other, "other", 0, false);
    for (struct sim_node *node = a; node <= c; node++) {
        node->rig.core->base.auth.banned = banned_by_the_file;
        node->rig.core->base.auth.context = node;
    }
    c->cut_off = true;
    assert_true(bk_node_propose(a->rig.core, "", "ban", BYTES("{}")));
    pass_seconds(4);
    assert_int_equal(bk_node_proposal(a->rig.core), BK_PROPOSAL_ACCEPTED);
    publish(device, "t", "banned", 2, true);
    publish(other, "t", "welcome", 1, false);
    c->cut_off = false;
    pass_seconds(2);
    expect_message(reader, "welcome");
    expect_nothing(reader);
    expect(other, MQTT_PUBACK);
    assert_null(device->client);
    for (struct mqtt_frame frame; peer_next(device, &frame);)
        assert_int_not_equal(frame.type, MQTT_PUBREC);

    for (struct sim_node *node = a; node <= c; node++)
        node->rig.core->base.auth.banned = rig_banned;
    connect_to(b, device, "device", 1000, false);
    publish(device, "t", "again", 2, false);
    settle();
    expect_message(reader, "again");
}

static void a_change_is_not_answered_while_a_node_trusts_the_old_file(void **state)
{
    (void)state;
    for (int change = 0; change < 6; change++) {
        char base[BK_NODE_DIGEST_SIZE];
        memcpy(base, a->digest, sizeof base);
        for (int i = 0; i < 13; i++) { /* so each finds the heartbeats in another phase */
            sim_round(100);
            assert_true(i < 10 || !bk_node_unsure_ms(c->rig.core));
        }
        c->cut_off = true;
        assert_true(
            bk_node_propose(a->rig.core, base, (char[]){ (char)('a' + change), 0 }, BYTES("{}")));
        for (int i = 0; bk_node_proposal(a->rig.core) == BK_PROPOSAL_PENDING; i++) {
            assert_in_range(i, 0, 70);
            sim_round(50);
        }
        assert_int_equal(bk_node_proposal(a->rig.core), BK_PROPOSAL_ACCEPTED);
        assert_true(bk_node_unsure_ms(c->rig.core));
        c->cut_off = false;
        for (int i = 0; bk_node_unsure_ms(c->rig.core); i++) {
            assert_in_range(i, 0, 100);
            sim_round(20);
        }
        assert_string_equal(c->digest, a->digest);
    }
}

static void the_next_node_administers_while_the_leaders_adminsrv_is_away(void **state)
{
    (void)state;
    for (int second = 0; second < 20; second++) {
        if (second < 8 || second > 13)
            assert_int_equal(bk_node_attend(b->rig.core), second > 13);
        bk_node_attend(b->rig.core);
        assert_false(bk_node_attend(c->rig.core));
        pass_seconds(1);
    }
    assert_false(bk_node_attend(a->rig.core));
    pass_seconds(2);
    assert_true(bk_node_attend(a->rig.core));
    assert_false(bk_node_attend(b->rig.core));
}

static void a_late_timeout_does_not_cut_short_the_next_grace(void **state)
{
    (void)state;
    int grace_s = (int)bk_core_settings(a->rig.core)->will_grace_s;
    add_reader(a, 1);
    connect_to(c, device, "device", 0, true);
    assert_true(bk_node_drain(c->rig.core, 1000, 0));
    pass_seconds(grace_s - 1);
    a->cut_off = true;
    begin_connect(&b->rig, device, "device", 0, true);
    pass_seconds(3);
    assert_int_equal(expect_connack(device).code, MQTT_SUCCESS);
    assert_true(bk_node_drain(b->rig.core, 1000, 0));
    pass_seconds(1);
    a->cut_off = false;
    pass_seconds(grace_s - 3);
    expect_nothing(reader);
    pass_seconds(8);
    expect_message(reader, "gone");
}

static bool is_device(void *context, enum bk_source source, const struct bk_login *client)
{
    (void)context, (void)source;
    return bytes_equal(client->client_id, BYTES("device"));
}

static void a_will_that_one_nodes_revocation_list_refuses_is_dropped_on_all(void **state)
{
    (void)state;
    add_reader(a, 1);
    connect_to(c, device, "device", 0, true);
    assert_true(bk_node_drain(c->rig.core, 1000, 0));
    pass_seconds(1);
    bk_core_disconnect_if(b->rig.core, is_device, NULL, REASON_CLIENT_CERTIFICATE_REVOKED);
    pass_seconds(2 * (int)bk_core_settings(a->rig.core)->will_grace_s);
    expect_nothing(reader);
    assert_int_equal(bk_core_stats(a->rig.core).drops[REASON_CLIENT_CERTIFICATE_REVOKED], 1);
}

static void a_leader_that_is_cut_off_stops_before_the_next_begins(void **state)
{
    (void)state;
    assert_true(bk_node_leads(a->rig.core));
    a->cut_off = true;
    for (int i = 0; i < 150; i++) {
        sim_round(100);
        assert_false(bk_node_leads(a->rig.core) && bk_node_leads(b->rig.core));
    }
    assert_true(bk_node_leads(b->rig.core));
}

static void the_limit_for_an_address_holds_over_all_nodes(void **state)
{
    (void)state;
    static const char *const ids[] = { "one", "two", "three" };
    for (size_t i = 0; i < NODES; i++) {
        sim.nodes[i].rig.core->base.settings.max_connections_per_address = 2;
        begin_connect(&sim.nodes[i].rig, &peers[i], ids[i], 0, false);
    }
    settle();
    assert_int_equal(expect_connack(&peers[0]).code, MQTT_SUCCESS);
    assert_int_equal(expect_connack(&peers[1]).code, MQTT_SUCCESS);
    assert_int_equal(expect_connack(&peers[2]).code, MQTT_QUOTA_EXCEEDED);
    connect_to(c, &peers[2], "two", 0, false);
    peer_forget(&peers[0]);
    settle();
    connect_to(b, &peers[0], "four", 0, false);
}

static void the_store_keeps_up_with_a_log_that_changes_nothing(void **state)
{
    (void)state;
    static char payload[300 << 10];
    memset(payload, 'x', sizeof payload - 1);
    connect_to(b, device, "device", 0, false);
    uint64_t before = sim_log_length();
    publish(device, "unread", payload, 1, false);
    settle();
    expect(device, MQTT_PUBACK);
    assert_true(bk_node_first_needed_by_store(a->rig.core) > before + 1);
}

static void a_second_node_of_one_name_is_refused(void **state)
{
    (void)state;
    connect_to(a, device, "device", 0, false);
    sim_crash(c);
    memcpy(c->name, a->name, sizeof c->name);
    sim_start(c);
    pass_seconds(10);
    assert_int_equal(view_of(c).halt, BK_HALT_NAME_TAKEN);
    assert_non_null(device->client);
}

static void a_node_stops_at_what_it_cannot_apply(void **state)
{
    (void)state;
    b->paused = c->paused = true;
    pass_seconds(2);
    b->next++;
    b->paused = false;
    settle();
    assert_int_equal(view_of(b).halt, BK_HALT_GAP);

    struct buf later = { 0 };
    bk_codec_begin_batch(&later, BK_BATCH_PROBE);
    bk_codec_end_batch(&later);
    later.ptr[0]++;
    sim_log(later);
    settle();
    assert_int_equal(view_of(a).halt, BK_HALT_TOO_OLD);

    BUF_ITEMS(&sim.log, struct logged)[c->next].batch.ptr[7] ^= 1;
    c->paused = false;
    settle();
    assert_int_equal(view_of(c).halt, BK_HALT_UNREADABLE);
}

static void a_node_that_has_read_another_log_stops(void **state)
{
    (void)state;
    c->rig.core->node->hash++;
    pass_seconds(4);
    assert_int_equal(view_of(c).halt, BK_HALT_DISAGREES);
    assert_true(sim_serves(a) && sim_serves(b));
}

static void the_smallest_machine_sets_the_limits(void **state)
{
    (void)state;
    b->rig.core->node->own_memory_bytes = 256 << 20;
    b->rig.journal.room_bytes = 400 << 20;
    a->rig.journal.room_bytes = 800 << 20;
    pass_seconds(2);
    assert_int_equal(a->rig.core->base.budget.memory, 192 << 20);
    assert_int_equal(a->rig.core->base.budget.queued, 100 << 20);
}

/* The queue holds a message from before, and gets one more from the cluster. */
static void a_single_brokers_store_seeds_a_cluster_and_comes_back(void **state)
{
    (void)state;
    struct rig *single = &a->rig;
    rig_start(single);
    begin_connect(single, reader, "reader", 100000, false);
    peer_subscribe(reader, "t", &(uint8_t){ 1 });
    rig_commit(single);
    peer_forget(reader);
    begin_connect(single, device, "device", 0, false);
    publish(device, "t", "before", 1, true);
    rig_commit(single);
    rig_crash(single);

    sim_copy_disk(b, a);
    sim_copy_disk(c, a);
    sim_begin();
    assert_non_null(bk_core_find_retained(c->rig.core, BYTES("t")));
    connect_to(b, device, "device", 0, false);
    publish(device, "t", "after", 1, false);
    assert_true(connect_to(c, reader, "reader", 100000, false));
    peer_ack(reader, MQTT_PUBACK, expect_message(reader, "before").packet_id);
    expect_message(reader, "after");
    pass_seconds(1);

    sim_crash(a);
    single->enable = NULL;
    rig_start(single);
    begin_connect(single, other, "reader", 100000, false);
    rig_commit(single);
    assert_true(expect_connack(other).session_present);
    assert_true(expect_message(other, "after").dup);
    expect_nothing(other);
    rig_crash(single);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(a_node_that_is_cut_off_acknowledges_nothing),
        TEST(the_will_of_a_dead_nodes_client_comes_once_after_its_grace),
        TEST(a_client_that_moves_before_its_node_is_found_dead_has_no_will_published),
        TEST(a_drain_hands_on_the_lead_and_publishes_no_will),
        TEST(sessions_expire_and_are_evicted_on_all_nodes),
        TEST(of_two_changes_of_one_file_the_second_has_no_effect),
        TEST(a_node_whose_users_were_put_back_does_not_serve),
        TEST(a_node_that_lags_passes_nothing_on_for_a_client_that_is_shut_out),
        TEST(the_limit_for_an_address_holds_over_all_nodes),
        TEST(a_change_is_not_answered_while_a_node_trusts_the_old_file),
        TEST(the_next_node_administers_while_the_leaders_adminsrv_is_away),
        TEST(a_late_timeout_does_not_cut_short_the_next_grace),
        TEST(a_will_that_one_nodes_revocation_list_refuses_is_dropped_on_all),
        TEST(a_leader_that_is_cut_off_stops_before_the_next_begins),
        TEST(the_store_keeps_up_with_a_log_that_changes_nothing),
        TEST(a_second_node_of_one_name_is_refused),
        TEST(a_node_stops_at_what_it_cannot_apply),
        TEST(a_node_that_has_read_another_log_stops),
        TEST(the_smallest_machine_sets_the_limits),
        cmocka_unit_test_teardown(a_single_brokers_store_seeds_a_cluster_and_comes_back, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
