#include "common/mqtt/encode.h"

static size_t properties_size(uint8_t version, size_t len)
{
    return version == MQTT_V5 ? mqtt_varint_size(len) + len : 0;
}

static void add_number(struct buf *out, uint32_t value, size_t width)
{
    mqtt_write_number(buf_reserve(out, width), value, width);
    out->len += width;
}

static void add_varint(struct buf *out, size_t value)
{
    mqtt_write_varint(buf_reserve(out, 4), value);
    out->len += mqtt_varint_size(value);
}

static void add_binary(struct buf *out, struct bytes value)
{
    add_number(out, (uint32_t)value.len, 2);
    buf_append(out, value);
}

static void add_properties(struct buf *out, uint8_t version, const struct mqtt_properties *p)
{
    if (version != MQTT_V5)
        return;
    add_varint(out, p->encoded.len);
    buf_append(out, p->encoded);
}

static uint8_t first_byte(enum mqtt_type type)
{
    bool acknowledged = type == MQTT_PUBREL || type == MQTT_SUBSCRIBE || type == MQTT_UNSUBSCRIBE;
    return (uint8_t)(type << 4 | (acknowledged ? 2U : 0U));
}

static void add_header(struct buf *out, enum mqtt_type type, size_t remaining)
{
    add_number(out, first_byte(type), 1);
    add_varint(out, remaining);
}

static uint32_t connect_flags(const struct mqtt_connect *c)
{
    uint32_t will = c->has_will ? 0x04U | c->will.qos << 3 | c->will.retain << 5 : 0;
    return will | c->clean_start << 1 | c->has_password << 6 | c->has_username << 7;
}

void mqtt_encode_connect(struct buf *out, const struct mqtt_connect *connect)
{
    struct buf body = { 0 };
    add_binary(&body, connect->version == MQTT_V31 ? BYTES("MQIsdp") : BYTES("MQTT"));
    add_number(&body, connect->version | connect->bridge << 7, 1);
    add_number(&body, connect_flags(connect), 1);
    add_number(&body, connect->keep_alive_s, 2);
    add_properties(&body, connect->version, &connect->properties);
    add_binary(&body, connect->client_id);
    if (connect->has_will) {
        add_properties(&body, connect->version, &connect->will.properties);
        add_binary(&body, connect->will.topic);
        add_binary(&body, connect->will.payload);
    }
    if (connect->has_username)
        add_binary(&body, connect->username);
    if (connect->has_password)
        add_binary(&body, connect->password);
    add_header(out, MQTT_CONNECT, body.len);
    buf_append(out, buf_bytes(&body));
    buf_deinit(&body);
}

void mqtt_encode_connack(struct buf *out, uint8_t version, const struct mqtt_connack *connack)
{
    add_header(out, MQTT_CONNACK, 2 + properties_size(version, connack->properties.encoded.len));
    add_number(out, connack->session_present && version != MQTT_V31, 1);
    add_number(out, connack->code, 1);
    add_properties(out, version, &connack->properties);
}

void mqtt_encode_list(struct buf *out, enum mqtt_type type, uint8_t version,
                      const struct mqtt_list *list)
{
    struct bytes items = type == MQTT_UNSUBACK && version != MQTT_V5 ? BYTES("") : list->items;
    add_header(out, type, 2 + properties_size(version, list->properties.encoded.len) + items.len);
    add_number(out, list->packet_id, 2);
    add_properties(out, version, &list->properties);
    buf_append(out, items);
}

void mqtt_filter_add(struct buf *items, struct bytes filter, const uint8_t *options)
{
    add_binary(items, filter);
    if (options)
        add_number(items, *options, 1);
}

void mqtt_encode_bare(struct buf *out, enum mqtt_type type, uint8_t code)
{
    add_header(out, type, code ? 1 : 0);
    if (code)
        add_number(out, code, 1);
}

uint8_t *mqtt_write_ack(uint8_t *out, enum mqtt_type type, uint16_t packet_id, bool with_code,
                        uint8_t code)
{
    *out++ = first_byte(type);
    *out++ = with_code ? 3 : 2;
    out = mqtt_write_number(out, packet_id, 2);
    if (with_code)
        *out++ = code;
    return out;
}

static size_t publish_remaining(uint8_t version, const struct mqtt_publish *p, struct bytes extra)
{
    return 2 + p->topic.len + (p->qos ? 2 : 0) +
           properties_size(version, extra.len + p->properties.encoded.len) + p->payload.len;
}

size_t mqtt_publish_size(uint8_t version, const struct mqtt_publish *publish, struct bytes extra)
{
    size_t remaining = publish_remaining(version, publish, extra);
    return remaining > MQTT_MAX_REMAINING ? SIZE_MAX : 1 + mqtt_varint_size(remaining) + remaining;
}

uint8_t *mqtt_write_publish_head(uint8_t *out, uint8_t version, const struct mqtt_publish *publish,
                                 struct bytes extra)
{
    *out++ = (uint8_t)(MQTT_PUBLISH << 4 | publish->dup << 3 | publish->qos << 1 | publish->retain);
    out = mqtt_write_varint(out, publish_remaining(version, publish, extra));
    out = mqtt_write_binary(out, publish->topic);
    if (publish->qos)
        out = mqtt_write_number(out, publish->packet_id, 2);
    if (version == MQTT_V5)
        out = bytes_put(mqtt_write_varint(out, extra.len + publish->properties.encoded.len), extra);
    return out;
}

void mqtt_encode_publish(struct buf *out, uint8_t version, const struct mqtt_publish *publish)
{
    size_t size = mqtt_publish_size(version, publish, BYTES(""));
    uint8_t *end = mqtt_write_publish_head(buf_reserve(out, size), version, publish, BYTES(""));
    if (version == MQTT_V5)
        end = bytes_put(end, publish->properties.encoded);
    bytes_put(end, publish->payload);
    out->len += size;
}

uint8_t mqtt_return_code(enum mqtt_code code)
{
    switch (code) {
    case MQTT_SUCCESS:
        return 0;
    case MQTT_UNSUPPORTED_VERSION:
        return 1;
    case MQTT_INVALID_CLIENT_ID:
        return 2;
    case MQTT_BAD_CREDENTIALS:
        return 4;
    case MQTT_NOT_AUTHORIZED:
    case MQTT_BANNED:
        return 5;
    default:
        return 3;
    }
}
