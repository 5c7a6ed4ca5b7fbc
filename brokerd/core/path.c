#include "brokerd/core/path.h"

#include <stdlib.h>

#define BROKER_PROPERTY BYTES("elx-broker")
#define PATH_PROPERTY BYTES("elx-path")

enum {
    ID_LEN = 16,
    STEP = ID_LEN + 1,
    MAX_HOPS = 64,
    FIRST_SLOTS = 1 << 10,
    MAX_SLOTS = 1 << 20,
};

/* An open-addressed set of hashes, at most half full. */
struct generation {
    uint64_t *slots;
    size_t size;
    size_t count;
};

/* When the newer generation is full, it takes the place of the older. */
struct bk_seen {
    struct generation newer;
    struct generation older;
};

static uint8_t *write_id(uint8_t *out, uint64_t id)
{
    for (int shift = 60; shift >= 0; shift -= 4)
        *out++ = (uint8_t) "0123456789abcdef"[id >> shift & 15];
    return out;
}

void bk_path_announce(const struct bk_core *core, struct buf *properties)
{
    uint8_t id[ID_LEN];
    write_id(id, core->broker_id);
    mqtt_add_user_property(properties, BROKER_PROPERTY, bytes_of(id, ID_LEN));
}

uint64_t bk_path_peer(const struct mqtt_properties *properties)
{
    struct mqtt_property found;
    if (!mqtt_find_user_property(properties->encoded, BROKER_PROPERTY, &found) ||
        found.value.len != ID_LEN)
        return 0;
    char text[ID_LEN + 1] = { 0 };
    bytes_put((uint8_t *)text, found.value);
    return strtoull(text, NULL, 16);
}

void bk_path_send(const struct bk_core *core, const struct bk_content *content,
                  struct buf *properties)
{
    uint8_t path[STEP * (MAX_HOPS + 2)];
    /* The id is made of the broker's random id and of what is stored with the message, so every
     * copy has the same one: on each bridge, and after a restart. */
    uint64_t id = core->broker_id ^ content->id * 0x9E3779B97F4A7C15U ^
                  (uint64_t)content->created_utc_ms * 0xD6E8FEB86659FD93U;
    uint8_t *end = content->path.len ? bytes_put(path, content->path) : write_id(path, id);
    *end++ = ',';
    end = write_id(end, core->broker_id);
    mqtt_add_user_property(properties, PATH_PROPERTY, bytes_of(path, (size_t)(end - path)));
}

bool bk_path_fits(struct bytes path)
{
    return !path.len || (path.len >= STEP + ID_LEN && path.len < (size_t)STEP * (MAX_HOPS + 1));
}

void bk_path_receive(struct bk_content *content)
{
    struct bytes rest = content->properties;
    struct mqtt_property first;
    if (!mqtt_property_next(&rest, &first) || first.id != MQTT_PROP_USER ||
        !bytes_equal(first.name, PATH_PROPERTY) || first.value.len < STEP + ID_LEN)
        return;
    content->properties = rest;
    content->path = first.value;
}

bool bk_path_visits(struct bytes path, uint64_t broker_id)
{
    if (!path.len || !broker_id)
        return false;
    uint8_t id[ID_LEN];
    write_id(id, broker_id);
    for (size_t at = STEP; at + ID_LEN <= path.len; at += STEP) {
        if (memcmp(path.ptr + at, id, ID_LEN) == 0)
            return true;
    }
    return false;
}

/* The id and the origin name the message. With the topic among them, a client that poses as a
 * broker can suppress nothing that it could not publish. Never 0. */
static uint64_t key_of(const struct bk_content *content)
{
    return bytes_hash(content->topic, bytes_hash(bytes_of(content->path.ptr, STEP + ID_LEN), 0)) |
           (uint64_t)1 << 63;
}

static uint64_t *slot_of(const struct generation *g, uint64_t key)
{
    size_t i = key & (g->size - 1);
    while (g->slots[i] && g->slots[i] != key)
        i = (i + 1) & (g->size - 1);
    return &g->slots[i];
}

static bool holds(const struct generation *g, uint64_t key)
{
    return g->count && *slot_of(g, key);
}

bool bk_path_known(const struct bk_core *core, const struct bk_content *content)
{
    if (bk_path_visits(content->path, core->broker_id))
        return true;
    uint64_t key = key_of(content);
    return core->seen && (holds(&core->seen->newer, key) || holds(&core->seen->older, key));
}

static void make_room(struct bk_seen *seen)
{
    struct generation full = seen->newer;
    size_t size = full.size == MAX_SLOTS ? MAX_SLOTS : full.size ? full.size * 2 : FIRST_SLOTS;
    seen->newer = (struct generation){ mem_zalloc(size * sizeof(uint64_t)), size, 0 };
    if (full.size == MAX_SLOTS) {
        free(seen->older.slots);
        seen->older = full;
        return;
    }
    for (size_t i = 0; i < full.size; i++) {
        if (full.slots[i])
            *slot_of(&seen->newer, full.slots[i]) = full.slots[i];
    }
    seen->newer.count = full.count;
    free(full.slots);
}

void bk_path_remember(struct bk_core *core, const struct bk_content *content)
{
    if (!core->seen)
        core->seen = mem_zalloc(sizeof *core->seen);
    if (core->seen->newer.count >= core->seen->newer.size / 2)
        make_room(core->seen);
    uint64_t key = key_of(content);
    uint64_t *slot = slot_of(&core->seen->newer, key);
    core->seen->newer.count += *slot == 0;
    *slot = key;
}

void bk_path_forget_all(struct bk_core *core)
{
    if (!core->seen)
        return;
    free(core->seen->newer.slots);
    free(core->seen->older.slots);
    free(core->seen);
    core->seen = NULL;
}
