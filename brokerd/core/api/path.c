#include "brokerd/core/api/path.h"

#include <stdlib.h>

#define BROKER_PROPERTY BYTES("elx-broker")
#define REVISION_PROPERTY BYTES("elx-revision")
#define PATH_PROPERTY BYTES("elx-path")

enum { ID_LEN = 16, STEP = ID_LEN + 1, MAX_HOPS = 64 };

static uint8_t *write_id(uint8_t *out, uint64_t id)
{
    for (int shift = 60; shift >= 0; shift -= 4)
        *out++ = (uint8_t) "0123456789abcdef"[id >> shift & 15];
    return out;
}

void bk_path_announce(uint64_t broker_id, struct buf *properties)
{
    uint8_t id[ID_LEN];
    write_id(id, broker_id);
    mqtt_add_user_property(properties, BROKER_PROPERTY, bytes_of(id, ID_LEN));
    mqtt_add_user_property(properties, REVISION_PROPERTY, BYTES("2"));
}

bool bk_path_peer_repairs(const struct mqtt_properties *properties)
{
    struct mqtt_property found;
    return bk_path_peer(properties) &&
           mqtt_find_user_property(properties->encoded, REVISION_PROPERTY, &found);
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

void bk_path_send(uint64_t broker_id, const struct bk_content *content, struct buf *properties)
{
    uint8_t path[STEP * (MAX_HOPS + 2)];
    /* The id is made of the broker's random id and of what is stored with the message, so every
     * copy has the same one: on each bridge, and after a restart. */
    uint64_t id = broker_id ^ bk_content_number(content) * 0x9E3779B97F4A7C15U ^
                  (uint64_t)content->created_utc_ms * 0xD6E8FEB86659FD93U;
    uint8_t *end = content->path.len ? bytes_put(path, content->path) : write_id(path, id);
    *end++ = ',';
    end = write_id(end, broker_id);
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

struct bytes bk_path_head(struct bytes path)
{
    return bytes_of(path.ptr, STEP + ID_LEN);
}
