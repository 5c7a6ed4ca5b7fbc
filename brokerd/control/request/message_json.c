#include "brokerd/control/request/message_json.h"

#include <stdlib.h>

#include "common/mqtt/properties.h"
#include "common/mqtt/topic.h"
#include "common/text/base64.h"
#include "proto-ipc/model/message.h"

enum { DEFAULT_MAX_PAYLOAD = 4096, MAX_MAX_PAYLOAD = 1 << 20 };

bool bk_read_max_payload(struct json_object *args, size_t *out, struct fault *fault)
{
    uint64_t max = DEFAULT_MAX_PAYLOAD;
    bool valid = jsonx_read_uint(args, "maxPayload", 0, MAX_MAX_PAYLOAD, &max, fault);
    *out = (size_t)max;
    return valid;
}

/* A text that fits an MQTT string. */
static bool read_string(struct json_object *object, const char *key, struct bytes *out,
                        struct fault *fault)
{
    const char *text = NULL;
    if (!jsonx_read_text(object, key, &text, fault))
        return false;
    if (text)
        *out = bytes_str(text);
    return out->len <= UINT16_MAX ||
           fault_set(fault, FAULT_INVALID_INPUT, "%s: is longer than 65535 bytes", key);
}

bool bk_read_filter(struct json_object *args, const char *key, struct bytes *out,
                    struct fault *fault)
{
    return read_string(args, key, out, fault) &&
           (!out->ptr || topic_filter_valid(*out) ||
            fault_set(fault, FAULT_INVALID_INPUT,
                      "%s: must be a topic filter, in which + and # fill a level and # comes last",
                      key));
}

bool bk_read_topic(struct json_object *args, const char *key, struct bytes *out,
                   struct fault *fault)
{
    return read_string(args, key, out, fault) &&
           (!out->ptr || topic_name_valid(*out) ||
            fault_set(fault, FAULT_INVALID_INPUT,
                      "%s: must be a topic name, which is not empty and holds no + or #", key));
}

struct json_object *bk_message_to_json(const struct bk_content *content, size_t max_payload)
{
    struct json_object *object = json_object_new_object();
    jsonx_set_bytes(object, "topic", content->topic);
    message_show_payload(object, content->payload, max_payload);
    jsonx_set_int(object, "qos", content->qos);
    jsonx_set_bytes(object, "clientId", content->sender);
    jsonx_set_bytes(object, "username", content->sender_name);
    return object;
}

void bk_message_add_properties(struct json_object *object, const struct bk_core *core,
                               const struct bk_content *content)
{
    if (!content->properties.len && content->expires_ms == BK_NEVER)
        return;
    struct json_object *shown = jsonx_set(object, "properties", json_object_new_object());
    if (content->expires_ms != BK_NEVER)
        jsonx_set_int(shown, "messageExpiryInterval", bk_seconds_until(core, content->expires_ms));
    message_show_properties(shown, content->properties);
}

static bool read_user_property(struct json_object *pair, struct buf *out, struct fault *fault)
{
    static const char *const keys[] = { "name", "value", NULL };
    struct bytes name = { 0 };
    struct bytes value = { 0 };
    if (!jsonx_check_keys(pair, keys, fault) || !jsonx_require(pair, "name", fault) ||
        !jsonx_require(pair, "value", fault) || !read_string(pair, "name", &name, fault) ||
        !read_string(pair, "value", &value, fault))
        return false;
    mqtt_add_user_property(out, name, value);
    return true;
}

static bool read_user_object(struct json_object *given, struct buf *out, struct fault *fault)
{
    json_object_object_foreach (given, name, member) {
        struct bytes value = { 0 };
        if (!bytes_is_text(bytes_str(name)) || strlen(name) > UINT16_MAX)
            return fault_set(fault, FAULT_INVALID_INPUT,
                             "userProperties: a name is not text of at most 65535 bytes");
        if (!jsonx_expect(member, json_type_string, name, fault) ||
            !read_string(given, name, &value, fault))
            return fault_within(fault, "userProperties.");
        mqtt_add_user_property(out, bytes_str(name), value);
    }
    return true;
}

/* A list of {name, value}, or an object. */
static bool read_user_properties(struct json_object *given, struct buf *out, struct fault *fault)
{
    if (json_object_is_type(given, json_type_object))
        return read_user_object(given, out, fault);
    if (!jsonx_expect(given, json_type_array, "userProperties", fault))
        return false;
    for (size_t i = 0; i < json_object_array_length(given); i++) {
        struct json_object *pair = json_object_array_get_idx(given, i);
        if (!jsonx_expect(pair, json_type_object, "", fault))
            return fault_within(fault, "userProperties[%zu]", i);
        if (!read_user_property(pair, out, fault))
            return fault_within(fault, "userProperties[%zu].", i);
    }
    return true;
}

static bool read_correlation_data(struct json_object *given, struct buf *out, struct fault *fault)
{
    struct bytes text = { 0 };
    if (!jsonx_read_bytes(given, "correlationData", &text, fault))
        return false;
    struct buf data = { 0 };
    bool valid = base64_decode(text, &data) && data.len <= UINT16_MAX;
    if (valid && text.ptr)
        mqtt_add_value(out, MQTT_PROP_CORRELATION_DATA, buf_bytes(&data));
    buf_deinit(&data);
    return valid || fault_set(fault, FAULT_INVALID_INPUT,
                              "correlationData: must be base64 of at most 65535 bytes");
}

static bool read_properties(struct json_object *given, struct buf *out, uint64_t *expiry_s,
                            struct fault *fault)
{
    static const char *const keys[] = {
        "payloadFormatIndicator", "messageExpiryInterval", "contentType", "responseTopic",
        "correlationData",        "userProperties",        NULL,
    };
    uint64_t format = UINT64_MAX;
    struct bytes content_type = { 0 };
    struct bytes response_topic = { 0 };
    if (!jsonx_check_keys(given, keys, fault) ||
        !jsonx_read_uint(given, "payloadFormatIndicator", 0, 1, &format, fault) ||
        !jsonx_read_uint(given, "messageExpiryInterval", 0, UINT32_MAX, expiry_s, fault) ||
        !read_string(given, "contentType", &content_type, fault) ||
        !bk_read_topic(given, "responseTopic", &response_topic, fault))
        return false;

    if (format != UINT64_MAX)
        mqtt_add_number(out, MQTT_PROP_PAYLOAD_FORMAT, (uint32_t)format);
    if (content_type.ptr)
        mqtt_add_value(out, MQTT_PROP_CONTENT_TYPE, content_type);
    if (response_topic.ptr)
        mqtt_add_value(out, MQTT_PROP_RESPONSE_TOPIC, response_topic);
    struct json_object *user = jsonx_get(given, "userProperties");
    return read_correlation_data(given, out, fault) &&
           (!user || read_user_properties(user, out, fault));
}

bool bk_read_properties(struct json_object *args, struct buf *out, uint64_t *expiry_s,
                        struct fault *fault)
{
    struct json_object *given = NULL;
    return jsonx_read_object(args, "properties", &given, fault) &&
           (!given || read_properties(given, out, expiry_s, fault) ||
            fault_within(fault, "properties."));
}
