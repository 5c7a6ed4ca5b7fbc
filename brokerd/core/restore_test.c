/* A broker.db with one value wrong: the record goes, with what depends on it, and the rest stays.
 */
#include "brokerd/core/test_invariants.h"

#include "brokerd/store/change.h"

enum { MESSAGE, CLIENT, GROUP, FILTER, MEMBER, QUEUED, BACKLOG, RECEIPT, RETAINED, DELAYED, WILL };
enum { RECORDS = WILL + 1, MESSAGE_AND_ITS_USERS = 6, CLIENT_AND_ITS_GROUP = 8 };

static struct bk_record records[RECORDS];

static void write_sound_records(void)
{
    const struct bk_record sound[RECORDS] = {
        { BK_RECORD_MESSAGE, 10, .message = { BYTES("a"), BYTES("text"), .qos = 1 } },
        { BK_RECORD_SESSION, 2,
          .session = { BYTES("client"), .source = BK_SOURCE_HTTP, .expiry_s = 60 } },
        { BK_RECORD_SESSION, 3,
          .session = { BYTES("$share/g/a"), .kind = BK_KIND_GROUP, .source = BK_SOURCE_BROKER,
                       .expiry_s = BK_SESSION_FOR_EVER } },
        { BK_RECORD_SUBSCRIPTION, 11, .subscription = { BYTES("a"), .session = 2 } },
        { BK_RECORD_SUBSCRIPTION, 12, .subscription = { BYTES("$share/g/a"), .session = 2 } },
        { BK_RECORD_DELIVERY, 13, .delivery = { .session = 2, .message = 10, .flags = 1 } },
        { BK_RECORD_DELIVERY, 14, .delivery = { .session = 3, .message = 10, .flags = 1 } },
        { .kind = BK_RECORD_RECEIPT, .id = 2 << 16 | 1 },
        { .kind = BK_RECORD_RETAINED, .id = 10 },
        { BK_RECORD_DELAYED, 10, .delayed = { 1800000060000 } },
        { BK_RECORD_WILL, 2, .will = { 10, 30, -1 } },
    };
    memcpy(records, sound, sizeof records);
}

/* A deferred will would move to records of its own. */
static void without_grace(struct rig *rig)
{
    rig->core->base.settings.will_grace_s = 0;
}

/* How many of the records a start deletes. Afterwards they are sound again. */
static size_t lost(void)
{
    struct rig rig = { .prepare = without_grace };
    struct buf changes = { 0 };
    for (size_t i = 0; i < RECORDS; i++)
        bk_change_write_record(&changes, BK_ACTION_CREATE, &records[i]);
    assert_true(bk_overlay_add(&rig.disk, buf_bytes(&changes)));
    buf_deinit(&changes);
    rig_start(&rig);
    size_t kept = rig.disk.net_count - 2; /* less the broker's id and its clock */
    assert_all_given_back(&rig);
    rig_end(&rig);
    write_sound_records();
    return RECORDS - kept;
}

#define LOST_WITH(damage) ((damage), lost())

static int set_up(void **state)
{
    (void)state;
    write_sound_records();
    return 0;
}

static void sound_records_stay(void **state)
{
    (void)state;
    assert_int_equal(lost(), 0);
    assert_int_equal(LOST_WITH(records[MESSAGE].message.properties = BYTES("\x01\x01")), 0);
    assert_int_equal(LOST_WITH(records[QUEUED].delivery.identifiers = BYTES("\x0b\1\x0b\2")), 0);
    assert_int_equal(LOST_WITH(records[CLIENT].session.acl = BYTES("no rules")), 0);
}

static void damaged_message_goes(void **state)
{
    (void)state;
    struct bk_message_record *r = &records[MESSAGE].message;
    assert_int_equal(LOST_WITH(r->topic = BYTES("a/#")), MESSAGE_AND_ITS_USERS);
    assert_int_equal(LOST_WITH(r->qos = 3), MESSAGE_AND_ITS_USERS);
    assert_int_equal(LOST_WITH(r->properties = BYTES("\x03\0\5ab")), MESSAGE_AND_ITS_USERS);
    assert_int_equal(LOST_WITH(r->properties = BYTES("\x23\0\1")), MESSAGE_AND_ITS_USERS);
    assert_int_equal(LOST_WITH(r->path = BYTES("0123")), MESSAGE_AND_ITS_USERS);
    assert_int_equal(LOST_WITH(r->expires_ms = INT64_MIN), MESSAGE_AND_ITS_USERS);
    assert_int_equal(LOST_WITH(r->topic = BYTES("$SYS/a")), 1);
}

static void damaged_session_goes(void **state)
{
    (void)state;
    struct bk_session_record *client = &records[CLIENT].session;
    struct bk_session_record *group = &records[GROUP].session;
    assert_int_equal(LOST_WITH(client->kind = BK_KIND_COUNT), CLIENT_AND_ITS_GROUP);
    assert_int_equal(LOST_WITH(client->kind = BK_STORED_BROKER_KIND), CLIENT_AND_ITS_GROUP);
    assert_int_equal(LOST_WITH(client->name = BYTES("\xff")), CLIENT_AND_ITS_GROUP);
    assert_int_equal(LOST_WITH(client->source = 77), CLIENT_AND_ITS_GROUP);
    assert_int_equal(LOST_WITH(client->expiry_s = INT64_C(1) << 32), CLIENT_AND_ITS_GROUP);
    assert_int_equal(LOST_WITH(client->left_ms = INT64_MIN), CLIENT_AND_ITS_GROUP);
    assert_int_equal(LOST_WITH(records[CLIENT].id = INT64_C(1) << 50), CLIENT_AND_ITS_GROUP);

    /* The backlog goes too, and the member gets a new group. */
    assert_int_equal(LOST_WITH(group->name = BYTES("a")), 1);
    assert_int_equal(LOST_WITH(group->expiry_s = 0), 1);
    assert_int_equal(LOST_WITH(*group = *client), 1);
}

static void other_damaged_record_goes_alone(void **state)
{
    (void)state;
    struct bk_subscription_record *filter = &records[FILTER].subscription;
    struct bk_delivery_record *queued = &records[QUEUED].delivery;
    assert_int_equal(LOST_WITH(filter->filter = BYTES("#/a")), 1);
    assert_int_equal(LOST_WITH(filter->filter = records[MEMBER].subscription.filter), 1);
    assert_int_equal(LOST_WITH(filter->options = 3), 1);
    assert_int_equal(LOST_WITH(filter->identifier = 1 << 28), 1);
    assert_int_equal(LOST_WITH(filter->replay_before = -1), 1);
    assert_int_equal(LOST_WITH(filter->session = 3), 1);
    assert_int_equal(LOST_WITH(records[FILTER].id = INT64_MAX), 1);
    assert_int_equal(LOST_WITH(queued->identifiers = BYTES("\x0b")), 1);
    assert_int_equal(LOST_WITH(queued->flags = 0), 1);
    assert_int_equal(LOST_WITH(queued->packet_id = 1 << 16), 1);
    assert_int_equal(LOST_WITH(queued->message = 0), 1);
    assert_int_equal(LOST_WITH(queued->group = -1), 1);
    assert_int_equal(LOST_WITH(records[BACKLOG].delivery.packet_id = 1), 1);
    assert_int_equal(LOST_WITH(records[RECEIPT].id = 2 << 16), 1);
    assert_int_equal(LOST_WITH(records[RETAINED].id = 99), 1);
    assert_int_equal(LOST_WITH(records[DELAYED].delayed.due_ms = INT64_MIN), 1);
    assert_int_equal(LOST_WITH(records[WILL].will.expiry_s = INT64_MAX), 1);
    assert_int_equal(LOST_WITH(records[WILL].id = 3), 1);
}

/* Left on the disk, it would displace the client's next session at the start after this. */
static void session_stored_for_a_damaged_will_goes(void **state)
{
    (void)state;
    records[CLIENT].session.expiry_s = 0;
    assert_int_equal(LOST_WITH(records[WILL].will.delay_s = -1), CLIENT_AND_ITS_GROUP);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sound_records_stay),
        cmocka_unit_test(damaged_message_goes),
        cmocka_unit_test(damaged_session_goes),
        cmocka_unit_test(other_damaged_record_goes_alone),
        cmocka_unit_test(session_stored_for_a_damaged_will_goes),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
