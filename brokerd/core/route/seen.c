#include "brokerd/core/route/seen.h"

#include <stdlib.h>

#include "brokerd/core/api/path.h"
#include "common/base/mem.h"

enum { FIRST_SLOTS = 1 << 10, MAX_SLOTS = 1 << 20 };

/* With the topic in the key, a client that poses as a broker can suppress nothing that it could not
 * publish. */
static struct hash128 key_of(const struct bk_content *content)
{
    struct hash128 head = bytes_hash128(bk_path_head(content->path), HASH128_START);
    struct hash128 key = bytes_hash128(content->topic, head);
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
    struct hash128 key = key_of(content);
    return holds(&seen->newer, key) || holds(&seen->older, key);
}

static void make_room(struct bk_seen *seen)
{
    struct bk_seen_set full = seen->newer;
    size_t size = full.size == MAX_SLOTS ? MAX_SLOTS : full.size ? full.size * 2 : FIRST_SLOTS;
    seen->newer = (struct bk_seen_set){ mem_zalloc(size * sizeof *full.slots), size, 0 };
    if (full.size == MAX_SLOTS) {
        free(seen->older.slots);
        seen->older = full;
        return;
    }
    for (size_t i = 0; i < full.size; i++) {
        if (full.slots[i].low)
            *slot_of(&seen->newer, full.slots[i]) = full.slots[i];
    }
    seen->newer.count = full.count;
    free(full.slots);
}

void bk_seen_add(struct bk_seen *seen, const struct bk_content *content)
{
    if (seen->newer.count >= seen->newer.size / 2)
        make_room(seen);
    struct hash128 key = key_of(content);
    struct hash128 *slot = slot_of(&seen->newer, key);
    seen->newer.count += slot->low == 0;
    *slot = key;
}

void bk_seen_deinit(struct bk_seen *seen)
{
    free(seen->newer.slots);
    free(seen->older.slots);
}
