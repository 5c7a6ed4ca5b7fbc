/* What another node of a cluster writes. The input is steps, each a byte that says what, a byte of
 * length, and that many bytes. What is the kind of a record whose fields follow, or one of enum
 * step. The other node leads, and this one has the client "here". */
#include "brokerd/core/replica/codec.h"
#include "brokerd/core/test_cluster.h"
#include "common/mqtt/decode.h"
#include "tests/fuzz/fuzz.h"

enum step {
    STEP_BATCH = BK_LOG_RECORD_COUNT, /* its kind and its fields */
    STEP_DIRECT,                      /* one record's kind and fields */
    STEP_PACKETS,                     /* from the client */
    STEP_SECONDS,
    STEP_RESTART,
    STEP_DAMAGE, /* a restart on a changed note: which, from where, and the new bytes */
    STEP_COUNT,
};

enum { OTHER = 1 }; /* its incarnation */

static struct sim_node *const node = &sim.nodes[0];
static struct peer client;
static uint64_t counter;
static uint64_t sent_directly;

static void run(int64_t ms)
{
    for (int i = 0; i < 4; i++) {
        BK_MEMBER_EACH(member, node->rig.core->node)
        member->in_step = false; /* the other never answers */
        sim_round(ms);
    }
    struct mqtt_publish publish;
    for (struct mqtt_frame frame; peer_next(&client, &frame);)
        REQUIRE(frame.type != MQTT_PUBLISH || !mqtt_decode_publish(&frame, MQTT_V5, &publish).code);
}

static void put_numbers(struct buf *out, const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        bk_put_number(out, numbers[i]);
}

static void put_record(struct buf *out, uint8_t kind, struct bytes fields)
{
    size_t start = bk_codec_begin_record(out, kind);
    buf_append(out, fields);
    bk_codec_end_record(out, start);
    bk_codec_end_batch(out);
}

static void begin(void)
{
    struct buf join = { 0 };
    bk_codec_begin_batch(&join, BK_BATCH_JOIN);
    put_numbers(&join, (uint64_t[]){ 1, 0, 8 }, 3);
    bk_put_bytes(&join, BYTES("other"));
    bk_put_bytes(&join, BYTES(""));
    bk_codec_end_batch(&join);
    sim_log(join);
    counter = sent_directly = 0;
    sim.now_ms = 1000;
    sim.window_bytes = 1024;
    node->name[0] = 'n';
    sim_start(node);
    while (!sim_serves(node))
        run(1);
    peer_connect(&node->rig, &client, (struct mqtt_connect){ .client_id = BYTES("here") }, 100);
    peer_subscribe(&client, "#", &(uint8_t){ 2 });
    run(1);
    run(1);
}

/* The node's notes hold its place in the log, the members, and who has each session. */
static void damage_note(struct bytes edit)
{
    struct bk_overlay *disk = &node->rig.disk;
    struct bk_change *changes = bk_overlay_sorted(disk);
    size_t skipped = fuzz_pick(&edit, 4);
    struct buf value = { 0 };
    struct buf update = { 0 };
    for (size_t i = 0; i < disk->net_count && !update.len; i++) {
        struct bk_record record;
        if (changes[i].kind != BK_RECORD_NOTE || skipped--)
            continue;
        REQUIRE(bk_change_decode(&changes[i], &record));
        struct bytes old = record.note.value;
        buf_append(&value, fuzz_take(&old, fuzz_pick(&edit, old.len + 1)));
        buf_append(&value, edit);
        fuzz_take(&old, edit.len);
        buf_append(&value, old);
        record.note.value = buf_bytes(&value);
        bk_change_write_record(&update, BK_ACTION_UPDATE, &record);
    }
    REQUIRE(bk_overlay_add(disk, buf_bytes(&update)));
    buf_deinit(&update);
    buf_deinit(&value);
    free(changes);
}

static void take_step(uint8_t step, struct bytes body)
{
    const struct bk_member *self = node->rig.core->node->self;
    struct buf out = { 0 };
    if (step < STEP_BATCH) {
        bk_codec_begin_batch(&out, BK_BATCH_ENTRY);
        put_numbers(&out, (uint64_t[]){ OTHER, ++counter, 0, 0, 0, 0 }, 6);
        put_record(&out, step, body);
        sim_log(out);
    } else if (step == STEP_BATCH) {
        bk_codec_begin_batch(&out, fuzz_pick(&body, BK_BATCH_DIRECT + 1));
        buf_append(&out, body);
        bk_codec_end_batch(&out);
        sim_log(out);
    } else if (step == STEP_DIRECT && body.len && self) {
        bk_codec_begin_batch(&out, BK_BATCH_DIRECT);
        put_numbers(&out, (uint64_t[]){ OTHER, self->incarnation, 0, 0, sent_directly++, 1 }, 6);
        put_record(&out, body.ptr[0], bytes_skip(body, 1));
        bk_node_receive(node->rig.core, buf_bytes(&out));
        buf_deinit(&out);
    } else if (step == STEP_PACKETS) {
        buf_append(&out, body);
        peer_send(&client, &out);
    } else if (step == STEP_RESTART || step == STEP_DAMAGE) {
        sim_crash(node);
        if (step == STEP_DAMAGE)
            damage_note(body);
        sim_start(node);
    }
    run(step == STEP_SECONDS ? (int64_t)body.len * 250 : 1);
}

void fuzz_one(struct bytes input)
{
    sim.alone = true;
    begin();
    while (input.len >= 2) {
        struct bytes head = fuzz_take(&input, 2);
        take_step(head.ptr[0] % STEP_COUNT, fuzz_take(&input, head.ptr[1]));
    }
    peer_forget(&client);
    sim_end();
}
