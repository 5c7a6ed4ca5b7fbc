#include "brokerd/core/api/inbound.h"

#include "brokerd/core/api/path.h"

void bk_inbound_content(const struct mqtt_publish *publish, int64_t now_ms, bool from_broker,
                        struct buf *scratch, struct bk_content *content)
{
    const struct mqtt_properties *p = &publish->properties;
    *content = (struct bk_content){
        .topic = publish->topic,
        .properties = mqtt_message_properties(p, scratch),
        .payload = publish->payload,
        .expires_ms = BK_NEVER,
        .qos = publish->qos,
        .retain = publish->retain,
        .printable_properties = p->printable,
    };
    if (mqtt_has(p, MQTT_PROP_MESSAGE_EXPIRY))
        content->expires_ms = now_ms + (int64_t)mqtt_number(p, MQTT_PROP_MESSAGE_EXPIRY, 0) * 1000;
    if (from_broker)
        bk_path_receive(content);
}

enum mqtt_code bk_inbound_code(enum reason refusal)
{
    switch (refusal) {
    case REASON_NONE:
        return MQTT_SUCCESS;
    case REASON_PUBLISH_DENIED:
    case REASON_RESERVED_TOPIC:
        return MQTT_NOT_AUTHORIZED;
    case REASON_INVALID_DELAY:
    case REASON_REWRITE_FAILED:
    case REASON_TOO_MANY_LEVELS:
        return MQTT_INVALID_TOPIC;
    case REASON_DISALLOWED_CHARACTER:
        return MQTT_IMPLEMENTATION_ERROR;
    case REASON_STORE_FAILING:
        return MQTT_UNSPECIFIED_ERROR;
    default:
        return MQTT_QUOTA_EXCEEDED;
    }
}

enum reason bk_inbound_rejection(enum mqtt_code code)
{
    return code == MQTT_MALFORMED_PACKET      ? REASON_MALFORMED_PACKET
           : code == MQTT_UNSUPPORTED_VERSION ? REASON_UNSUPPORTED_VERSION
                                              : REASON_PROTOCOL_ERROR;
}
