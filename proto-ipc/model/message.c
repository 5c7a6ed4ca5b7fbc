#include "proto-ipc/model/message.h"

#include <stdlib.h>

#include "common/mqtt/properties.h"
#include "common/text/base64.h"

/* A packet can hold millions of them, which would take seconds to show. */
enum { MAX_SHOWN_PROPERTIES = 256, MAX_SHOWN_PROPERTY_BYTES = 512 << 10 };

/* A cut inside a character would make text read as binary. */
static struct bytes payload_head(struct bytes payload, size_t max)
{
    if (payload.len <= max)
        return payload;
    size_t len = max;
    while (len && max - len < 3 && (payload.ptr[len] & 0xC0) == 0x80)
        len--;
    bool text = payload.ptr[len] <= 0xF4 && bytes_is_text(bytes_of(payload.ptr, len));
    return bytes_of(payload.ptr, text ? len : max);
}

void message_show_payload(struct json_object *object, struct bytes payload, size_t max)
{
    jsonx_set_payload(object, payload_head(payload, max));
    jsonx_set_int(object, "size", (int64_t)payload.len);
    jsonx_set_bool(object, "truncated", payload.len > max);
}

static void show_user_property(struct json_object *shown, const struct mqtt_property *property)
{
    struct json_object *list = jsonx_get(shown, "userProperties");
    struct json_object *pair = json_object_new_object();
    jsonx_set_bytes(pair, "name", property->name);
    jsonx_set_bytes(pair, "value", property->value);
    json_object_array_add(list ? list : jsonx_set(shown, "userProperties", json_object_new_array()),
                          pair);
}

static void show_property(struct json_object *shown, const struct mqtt_property *property)
{
    if (property->id == MQTT_PROP_PAYLOAD_FORMAT) {
        jsonx_set_int(shown, "payloadFormatIndicator", property->number);
    } else if (property->id == MQTT_PROP_CONTENT_TYPE) {
        jsonx_set_bytes(shown, "contentType", property->value);
    } else if (property->id == MQTT_PROP_RESPONSE_TOPIC) {
        jsonx_set_bytes(shown, "responseTopic", property->value);
    } else if (property->id == MQTT_PROP_CORRELATION_DATA) {
        char *text = base64_encode(property->value);
        jsonx_set_text(shown, "correlationData", text);
        free(text);
    } else if (property->id == MQTT_PROP_USER) {
        show_user_property(shown, property);
    }
}

void message_show_properties(struct json_object *shown, struct bytes properties)
{
    struct bytes rest = properties;
    struct mqtt_property property;
    for (int i = 0; i < MAX_SHOWN_PROPERTIES && mqtt_property_next(&rest, &property); i++) {
        show_property(shown, &property);
        if (properties.len - rest.len > MAX_SHOWN_PROPERTY_BYTES)
            break;
    }
}
