/* Every stored message passes through this index several times, so it is a flat table with linear
 * probing that allocates nothing per record. Ids come from the core's counters, not from clients,
 * and need no seeded hash. */
#include "brokerd/store/overlay.h"

#include <stdlib.h>

#include "common/base/mem.h"

enum { MIN_SLOT_BITS = 6, READ_AHEAD = 16 };

struct bk_overlay_slot {
    uint64_t id;   /* 0 in a free slot */
    size_t offset; /* of the latest body in the log */
    uint32_t length;
    uint8_t kind;
    uint8_t action; /* what takes the tables to the latest state */
};

void bk_overlay_deinit(struct bk_overlay *overlay)
{
    buf_deinit(&overlay->log);
    free(overlay->slots);
    *overlay = (struct bk_overlay){ 0 };
}

static size_t slot_count(const struct bk_overlay *overlay)
{
    return overlay->slots ? (size_t)1 << overlay->slot_bits : 0;
}

static size_t first_slot(const struct bk_overlay *overlay, unsigned kind, uint64_t id)
{
    return (id * BK_RECORD_KIND_COUNT + kind) * 0x9e3779b97f4a7c15U >> (64 - overlay->slot_bits);
}

/* The record's slot, or the free one where it would go. */
static struct bk_overlay_slot *find(const struct bk_overlay *overlay, unsigned kind, uint64_t id)
{
    size_t mask = slot_count(overlay) - 1;
    for (size_t i = first_slot(overlay, kind, id);; i = (i + 1) & mask) {
        struct bk_overlay_slot *slot = &overlay->slots[i];
        if (!slot->id || (slot->id == id && slot->kind == kind))
            return slot;
    }
}

static void grow(struct bk_overlay *overlay)
{
    struct bk_overlay_slot *old = overlay->slots;
    size_t old_count = slot_count(overlay);
    overlay->slot_bits = old ? overlay->slot_bits + 1 : MIN_SLOT_BITS;
    overlay->slots = mem_zalloc(sizeof *old << overlay->slot_bits);
    for (size_t i = 0; i < old_count; i++)
        if (old[i].id)
            *find(overlay, old[i].kind, old[i].id) = old[i];
    free(old);
}

/* Frees a slot, moving back those that a search would no longer reach. */
static void vacate(struct bk_overlay *overlay, struct bk_overlay_slot *slot)
{
    struct bk_overlay_slot *slots = overlay->slots;
    size_t mask = slot_count(overlay) - 1;
    size_t gap = (size_t)(slot - slots);
    for (size_t i = (gap + 1) & mask; slots[i].id; i = (i + 1) & mask) {
        size_t displaced = (i - first_slot(overlay, slots[i].kind, slots[i].id)) & mask;
        if (displaced >= ((i - gap) & mask)) {
            slots[gap] = slots[i];
            gap = i;
        }
    }
    slots[gap] = (struct bk_overlay_slot){ 0 };
    overlay->net_count--;
}

/* The change's body ends at the offset end of the log. */
static void apply(struct bk_overlay *overlay, const struct bk_change *change, size_t end)
{
    struct bk_overlay_slot *slot = find(overlay, change->kind, change->id);
    if (!slot->id) {
        *slot = (struct bk_overlay_slot){ .id = change->id,
                                          .kind = (uint8_t)change->kind,
                                          .action = (uint8_t)change->action };
        overlay->net_count++;
    }
    overlay->net_bytes += change->body.len - slot->length;
    slot->length = (uint32_t)change->body.len;
    slot->offset = end - change->body.len;

    bool deletes = change->action == BK_ACTION_DELETE;
    if (slot->action != BK_ACTION_CREATE)
        slot->action = deletes ? BK_ACTION_DELETE : BK_ACTION_UPDATE;
    else if (deletes)
        vacate(overlay, slot);
}

/* Reading a few changes ahead lets their slots' cache misses overlap. */
bool bk_overlay_add(struct bk_overlay *overlay, struct bytes changes)
{
    buf_append(&overlay->log, changes);
    while (changes.len) {
        if ((overlay->net_count + READ_AHEAD) * 3 >= slot_count(overlay))
            grow(overlay);
        struct bk_change ahead[READ_AHEAD];
        size_t ends[READ_AHEAD];
        size_t count = 0;
        for (; count < READ_AHEAD && changes.len; count++) {
            if (!bk_change_read(&changes, &ahead[count]))
                return false;
            ends[count] = overlay->log.len - changes.len;
            __builtin_prefetch(
                &overlay->slots[first_slot(overlay, ahead[count].kind, ahead[count].id)]);
        }
        for (size_t i = 0; i < count; i++)
            apply(overlay, &ahead[i], ends[i]);
    }
    return true;
}

static struct bk_change change_at(const struct bk_overlay *overlay,
                                  const struct bk_overlay_slot *slot)
{
    return (struct bk_change){ .action = slot->action,
                               .kind = slot->kind,
                               .id = slot->id,
                               .body = bytes_of(overlay->log.ptr + slot->offset, slot->length) };
}

bool bk_overlay_find(const struct bk_overlay *overlay, enum bk_record_kind kind, uint64_t id,
                     struct bk_change *out)
{
    const struct bk_overlay_slot *slot = overlay->slots ? find(overlay, kind, id) : NULL;
    if (slot && slot->id)
        *out = change_at(overlay, slot);
    return slot && slot->id;
}

uint64_t bk_overlay_next_id(const struct bk_overlay *overlay, enum bk_record_kind kind, uint64_t id,
                            uint64_t end)
{
    for (size_t i = 0; i < slot_count(overlay); i++) {
        const struct bk_overlay_slot *slot = &overlay->slots[i];
        if (slot->kind == kind && slot->id > id && slot->id < end)
            end = slot->id;
    }
    return end;
}

void bk_overlay_compact(struct bk_overlay *overlay)
{
    struct buf net = { 0 };
    for (size_t i = 0; i < slot_count(overlay); i++) {
        struct bk_overlay_slot *slot = &overlay->slots[i];
        if (!slot->id)
            continue;
        struct bk_change change = change_at(overlay, slot);
        bk_change_write(&net, &change);
        slot->offset = net.len - slot->length;
    }
    /* The log keeps its memory, which it is about to fill again. */
    overlay->log.len = 0;
    buf_append(&overlay->log, buf_bytes(&net));
    buf_deinit(&net);
}

static int compare_changes(const void *left, const void *right)
{
    const struct bk_change *a = left;
    const struct bk_change *b = right;
    if (a->kind != b->kind)
        return bk_record_kind_place(a->kind) < bk_record_kind_place(b->kind) ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

struct bk_change *bk_overlay_sorted(const struct bk_overlay *overlay)
{
    struct bk_change *changes = mem_alloc((overlay->net_count + 1) * sizeof *changes);
    size_t count = 0;
    for (size_t i = 0; i < slot_count(overlay); i++)
        if (overlay->slots[i].id)
            changes[count++] = change_at(overlay, &overlay->slots[i]);
    qsort(changes, count, sizeof *changes, compare_changes);
    return changes;
}
