#include "brokerd/core/route/seen.h"

#include <stdlib.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "brokerd/core/api/path.h"
#include "brokerd/core/base/storage.h"
#include "common/base/mem.h"
#include "common/base/random.h"
#include "common/platform/os.h"

enum {
    FIRST_SLOTS = 1 << 10,
    RESTORED_SLOTS = 1 << 17, /* for all that is stored, which is read before there is a budget */
    SLOTS_PER_WORD = 16,      /* of the filter */
    MAX_STORED_BYTES = 1 << 20,
    FULL_BATCH_BYTES = 32 << 10,
    STORE_WITHIN_MS = 3000, /* under a flood, most have by then made way for later ones */
};

/* The keys are stored, so they cannot be hashed under this process's secret. Theirs is made from a
 * seed, which is stored with them. */
struct bk_seen_hasher {
    uint8_t secret[XXH3_SECRET_DEFAULT_SIZE];
    struct hash128 seed;
    struct buf input;
};

/* Its data is the seed, and then the keys. */
struct batch {
    struct list_node in_order;
    uint64_t id; /* of its record; 0 until it has one */
    size_t len;
    uint8_t data[];
};

static void set_seed(struct bk_seen *seen, struct hash128 seed)
{
    struct bk_seen_hasher *hasher = seen->hasher = mem_zalloc(sizeof *hasher);
    hasher->seed = seed;
    XXH3_generateSecret(hasher->secret, sizeof hasher->secret, &seed, sizeof seed);
}

/* With the topic in the key, a client that poses as a broker can suppress nothing that it could not
 * publish. */
static struct hash128 key_of(struct bk_seen *seen, struct bytes head, struct bytes topic)
{
    if (!seen->hasher)
        set_seed(seen, (struct hash128){ random_u64(), random_u64() });
    struct bk_seen_hasher *hasher = seen->hasher;
    hasher->input.len = 0;
    bytes_put(bytes_put(buf_extend(&hasher->input, head.len + topic.len), head), topic);
    XXH128_hash_t hash = XXH3_128bits_withSecret(hasher->input.ptr, hasher->input.len,
                                                 hasher->secret, sizeof hasher->secret);
    return (struct hash128){ hash.low64 | (uint64_t)1 << 63, hash.high64 };
}

static struct hash128 *slot_of(const struct bk_seen_set *set, struct hash128 key)
{
    size_t i = key.low & (set->size - 1);
    while (set->slots[i].low && !hash128_equal(set->slots[i], key))
        i = (i + 1) & (set->size - 1);
    return &set->slots[i];
}

static uint64_t *word_of(const struct bk_seen_set *set, struct hash128 key)
{
    return &set->filter[key.high & (set->size / SLOTS_PER_WORD - 1)];
}

static uint64_t bits_of(struct hash128 key)
{
    const uint64_t one = 1;
    return one << (key.high >> 58) | one << (key.high >> 52 & 63) | one << (key.high >> 46 & 63) |
           one << (key.high >> 40 & 63);
}

static bool holds(const struct bk_seen_set *set, struct hash128 key)
{
    return set->count && !(bits_of(key) & ~*word_of(set, key)) && slot_of(set, key)->low;
}

static void insert(struct bk_seen_set *set, struct hash128 key)
{
    struct hash128 *slot = slot_of(set, key);
    set->count += slot->low == 0;
    *slot = key;
    *word_of(set, key) |= bits_of(key);
}

static struct bk_seen_set new_set(size_t size)
{
    struct bk_seen_set set = { .slots = mem_zalloc(size * sizeof *set.slots),
                               .filter = mem_zalloc(size / SLOTS_PER_WORD * sizeof *set.filter),
                               .size = size };
    os_prefer_huge_pages(set.slots, size * sizeof *set.slots);
    return set;
}

static void free_set(struct bk_seen_set *set)
{
    free(set->slots);
    free(set->filter);
}

static void make_room(struct bk_seen *seen)
{
    struct bk_seen_set full = seen->newer;
    size_t most = RESTORED_SLOTS;
    while (2 * most * sizeof *full.slots <= seen->most_bytes / 2)
        most *= 2;
    if (full.size >= most) {
        free_set(&seen->older);
        seen->older = full;
        seen->newer = new_set(most);
        return;
    }
    seen->newer = new_set(full.size ? full.size * 2 : FIRST_SLOTS);
    for (size_t i = 0; i < full.size; i++) {
        if (full.slots[i].low)
            insert(&seen->newer, full.slots[i]);
    }
    free_set(&full);
}

static void remember(struct bk_seen *seen, struct hash128 key)
{
    if (seen->newer.count >= seen->newer.size / 2)
        make_room(seen);
    insert(&seen->newer, key);
}

bool bk_seen_has(struct bk_seen *seen, const struct bk_content *content)
{
    if (seen->key_is_due)
        remember(seen, seen->key);
    seen->key_is_due = false;
    seen->key = key_of(seen, bk_path_head(content->path), content->topic);
    if (seen->newer.size)
        __builtin_prefetch(&seen->newer.slots[seen->key.low & (seen->newer.size - 1)]);
    return holds(&seen->newer, seen->key) || holds(&seen->older, seen->key);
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

void bk_seen_add(struct bk_seen *seen, struct bk_base *base, uint8_t qos)
{
    seen->most_bytes = base->budget.seen;
    seen->key_is_due = true;
    if (!qos || !base->journal || bk_storage_failing(base))
        return;
    if (!seen->open_batch.len)
        seen->store_by_ms = base->clock.now_ms + STORE_WITHIN_MS;
    if (seen->open_batch.len >= FULL_BATCH_BYTES)
        close_batch(seen, base);
    if (!seen->open_batch.len)
        *BUF_PUSH(&seen->open_batch, struct hash128) = seen->hasher->seed;
    *BUF_PUSH(&seen->open_batch, struct hash128) = seen->key;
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
    struct hash128 key;
    if (!batch.len || batch.len % sizeof key)
        return false;
    memcpy(&key, batch.ptr, sizeof key);
    if (!seen->hasher)
        set_seed(seen, key);
    for (size_t at = sizeof key; at < batch.len; at += sizeof key) {
        memcpy(&key, batch.ptr + at, sizeof key);
        remember(seen, key);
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
    if (seen->hasher)
        buf_deinit(&seen->hasher->input);
    free(seen->hasher);
    free_set(&seen->newer);
    free_set(&seen->older);
    *seen = (struct bk_seen){ 0 };
}
