#include "brokerd/core/route/seen.h"

#include <stdlib.h>

#include "brokerd/core/api/path.h"
#include "brokerd/core/base/storage.h"
#include "common/base/mem.h"

enum {
    FIRST_SLOTS = 1 << 10,
    LEAST_MAX_SLOTS = 1 << 17,
    MAX_SLOTS = 1 << 20,
    MAX_STORED_BYTES = 4 << 20,
    FULL_BATCH_BYTES = 64 << 10,
    STORE_WITHIN_MS = 3000, /* under a flood, most have by then made way for later ones */
};

/* The keys are hashed under this process's secret, so what they are made of is stored instead: for
 * each message the head of its path and its topic, each after its length in two bytes. */
struct batch {
    struct list_node in_order;
    uint64_t id; /* of its record; 0 until it has one */
    size_t len;
    uint8_t data[];
};

/* With the topic in the key, a client that poses as a broker can suppress nothing that it could not
 * publish. */
static struct hash128 key_of(struct bytes head, struct bytes topic)
{
    struct hash128 key = bytes_hash128(topic, bytes_hash128(head, HASH128_START));
    key.low |= (uint64_t)1 << 63;
    return key;
}

static struct hash128 *slot_of(const struct bk_seen_set *set, struct hash128 key)
{
    size_t i = key.low & (set->size - 1);
    while (set->slots[i].low && !hash128_equal(set->slots[i], key))
        i = (i + 1) & (set->size - 1);
    return &set->slots[i];
}

static bool holds(const struct bk_seen_set *set, struct hash128 key)
{
    return set->count && slot_of(set, key)->low;
}

bool bk_seen_has(const struct bk_seen *seen, const struct bk_content *content)
{
    struct hash128 key = key_of(bk_path_head(content->path), content->topic);
    return holds(&seen->newer, key) || holds(&seen->older, key);
}

static void make_room(struct bk_seen *seen, uint64_t most_bytes)
{
    struct bk_seen_set full = seen->newer;
    bool grows = full.size < LEAST_MAX_SLOTS ||
                 (full.size < MAX_SLOTS && 2 * full.size * sizeof *full.slots <= most_bytes);
    if (!grows) {
        free(seen->older.slots);
        seen->older = full;
    }
    size_t size = !grows ? full.size : full.size ? full.size * 2 : FIRST_SLOTS;
    seen->newer = (struct bk_seen_set){ mem_zalloc(size * sizeof *full.slots), size, 0 };
    if (!grows)
        return;
    for (size_t i = 0; i < full.size; i++) {
        if (full.slots[i].low)
            *slot_of(&seen->newer, full.slots[i]) = full.slots[i];
    }
    seen->newer.count = full.count;
    free(full.slots);
}

static void remember(struct bk_seen *seen, struct bytes head, struct bytes topic,
                     uint64_t most_bytes)
{
    if (seen->newer.count >= seen->newer.size / 2)
        make_room(seen, most_bytes);
    struct hash128 key = key_of(head, topic);
    struct hash128 *slot = slot_of(&seen->newer, key);
    seen->newer.count += slot->low == 0;
    *slot = key;
}

static void append_field(struct buf *out, struct bytes field)
{
    uint8_t *at = buf_extend(out, 2 + field.len);
    at[0] = (uint8_t)(field.len >> 8);
    at[1] = (uint8_t)field.len;
    bytes_put(at + 2, field);
}

static struct batch *batch_of(struct list_node *node)
{
    return CONTAINER_OF(node, struct batch, in_order);
}

static struct batch *add_batch(struct bk_seen *seen, uint64_t id, struct bytes data)
{
    struct batch *batch = mem_alloc(sizeof *batch + data.len);
    *batch = (struct batch){ .id = id, .len = data.len };
    bytes_put(batch->data, data);
    list_append(&seen->batches, &batch->in_order);
    seen->batch_bytes += sizeof *batch + batch->len;
    return batch;
}

static void create_record(struct bk_base *base, const struct batch *batch)
{
    struct bk_record record = { .kind = BK_RECORD_NOTE, .id = batch->id };
    record.note = (struct bk_note_record){ BK_STORED_BROKER_ID, BYTES("seen"),
                                           bytes_of(batch->data, batch->len) };
    bk_storage_put(base, &record, true);
}

static void close_batch(struct bk_seen *seen, struct bk_base *base)
{
    add_batch(seen, 0, buf_bytes(&seen->open_batch));
    seen->open_batch.len = 0;
    while (seen->batch_bytes > MAX_STORED_BYTES) {
        struct batch *oldest = batch_of(list_shift(&seen->batches));
        seen->batch_bytes -= sizeof *oldest + oldest->len;
        if (oldest->id)
            bk_journal_delete(base->journal, BK_RECORD_NOTE, oldest->id);
        free(oldest);
    }
}

void bk_seen_add(struct bk_seen *seen, struct bk_base *base, const struct bk_content *content)
{
    struct bytes head = bk_path_head(content->path);
    remember(seen, head, content->topic, base->budget.pins);
    if (!content->qos || !base->journal || bk_storage_failing(base))
        return;
    if (!seen->open_batch.len)
        seen->store_by_ms = base->clock.now_ms + STORE_WITHIN_MS;
    if (seen->open_batch.len >= FULL_BATCH_BYTES)
        close_batch(seen, base);
    append_field(&seen->open_batch, head);
    append_field(&seen->open_batch, content->topic);
}

void bk_seen_store(struct bk_seen *seen, struct bk_base *base)
{
    if (!seen->open_batch.len)
        return;
    close_batch(seen, base);
    struct list_node *first = seen->batches.first->prev;
    while (first != seen->batches.first && !batch_of(first->prev)->id)
        first = first->prev;
    for (struct list_node *node = first; node; node = node->next) {
        batch_of(node)->id = ++base->last_id;
        create_record(base, batch_of(node));
    }
}

bool bk_seen_restore(struct bk_seen *seen, uint64_t id, struct bytes batch)
{
    struct mqtt_reader in = { .rest = batch };
    while (in.rest.len) {
        struct bytes head = mqtt_read_binary(&in);
        struct bytes topic = mqtt_read_binary(&in);
        if (in.status.code != MQTT_SUCCESS)
            return false;
        remember(seen, head, topic, UINT64_MAX);
    }
    add_batch(seen, id, batch);
    return true;
}

void bk_seen_rewrite(const struct bk_seen *seen, struct bk_base *base)
{
    LIST_EACH (node, &seen->batches) {
        if (batch_of(node)->id)
            create_record(base, batch_of(node));
    }
}

void bk_seen_deinit(struct bk_seen *seen)
{
    LIST_EACH (node, &seen->batches)
        free(batch_of(node));
    buf_deinit(&seen->open_batch);
    free(seen->newer.slots);
    free(seen->older.slots);
    *seen = (struct bk_seen){ 0 };
}
