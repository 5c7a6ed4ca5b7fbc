#include "brokerd/control/sinks/sample.h"

#include <ctype.h>
#include <stdlib.h>

#include "brokerd/control/request/message_json.h"
#include "common/base/clock.h"
#include "common/mqtt/properties.h"

static bool read_attributes(struct json_object *given, struct buf *out, struct fault *fault)
{
    json_object_object_foreach (given, key, value) {
        if (!json_object_is_type(value, json_type_string) || strlen(key) > UINT16_MAX ||
            jsonx_bytes(value).len > UINT16_MAX)
            return fault_set(fault, FAULT_INVALID_INPUT,
                             "attributes: each must be a text of at most 65535 bytes");
        char *name = mem_strdup(key);
        for (char *at = name; *at; at++)
            *at = (char)tolower((unsigned char)*at);
        mqtt_add_user_property(out, bytes_str(name), jsonx_bytes(value));
        free(name);
    }
    return true;
}

bool bk_sample_read(struct bk_sample *sample, struct json_object *json, struct fault *fault)
{
    static const char *const keys[] = { "topic",      "payload",  "encoding", "qos",
                                        "retain",     "clientId", "username", "properties",
                                        "attributes", NULL };
    struct query_message *message = &sample->message;
    struct json_object *attributes = NULL;
    uint64_t qos = 0;
    uint64_t expiry_s = 0;
    if (!jsonx_check_keys(json, keys, fault) || !jsonx_require(json, "topic", fault) ||
        !bk_read_topic(json, "topic", &message->topic, fault) ||
        !jsonx_read_payload(json, &sample->payload, fault) ||
        !jsonx_read_uint(json, "qos", 0, 2, &qos, fault) ||
        !jsonx_read_bool(json, "retain", &message->retain, fault) ||
        !jsonx_read_bytes(json, "clientId", &message->client_id, fault) ||
        !jsonx_read_bytes(json, "username", &message->username, fault) ||
        !bk_read_properties(json, &sample->properties, &expiry_s, fault) ||
        !jsonx_read_object(json, "attributes", &attributes, fault) ||
        (attributes && !read_attributes(attributes, &sample->attributes, fault)))
        return false;
    message->payload = buf_bytes(&sample->payload);
    message->properties = buf_bytes(&sample->properties);
    message->attributes = buf_bytes(&sample->attributes);
    message->qos = (uint8_t)qos;
    message->utc_ms = clock_utc_ms();
    return true;
}

void bk_sample_deinit(struct bk_sample *sample)
{
    buf_deinit(&sample->payload);
    buf_deinit(&sample->properties);
    buf_deinit(&sample->attributes);
}
