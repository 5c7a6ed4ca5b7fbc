#include "common/mqtt/properties.h"

#include "common/mqtt/topic.h"

enum shape { UNKNOWN, FLAG, SHORT, LONG, VARINT, TEXT, BINARY, PAIR };

#define IN(type) (1U << MQTT_##type)
#define IN_MESSAGE (IN(PUBLISH) | IN(WILL))
#define IN_HANDSHAKE (IN(CONNECT) | IN(CONNACK))
#define IN_REPLIES                                                                   \
    (IN(CONNACK) | IN(PUBACK) | IN(PUBREC) | IN(PUBREL) | IN(PUBCOMP) | IN(SUBACK) | \
     IN(UNSUBACK) | IN(DISCONNECT) | IN(AUTH))

/* MQTT 5.0 table 2-4. */
static const struct {
    enum shape shape;
    unsigned packets;
    bool nonzero;
} kinds[MQTT_PROP_END] = {
    [MQTT_PROP_PAYLOAD_FORMAT] = { FLAG, IN_MESSAGE, false },
    [MQTT_PROP_MESSAGE_EXPIRY] = { LONG, IN_MESSAGE, false },
    [MQTT_PROP_CONTENT_TYPE] = { TEXT, IN_MESSAGE, false },
    [MQTT_PROP_RESPONSE_TOPIC] = { TEXT, IN_MESSAGE, false },
    [MQTT_PROP_CORRELATION_DATA] = { BINARY, IN_MESSAGE, false },
    [MQTT_PROP_SUBSCRIPTION_ID] = { VARINT, IN(PUBLISH) | IN(SUBSCRIBE), true },
    [MQTT_PROP_SESSION_EXPIRY] = { LONG, IN_HANDSHAKE | IN(DISCONNECT), false },
    [MQTT_PROP_ASSIGNED_CLIENT_ID] = { TEXT, IN(CONNACK), false },
    [MQTT_PROP_SERVER_KEEP_ALIVE] = { SHORT, IN(CONNACK), false },
    [MQTT_PROP_AUTH_METHOD] = { TEXT, IN_HANDSHAKE | IN(AUTH), false },
    [MQTT_PROP_AUTH_DATA] = { BINARY, IN_HANDSHAKE | IN(AUTH), false },
    [MQTT_PROP_REQUEST_PROBLEM_INFO] = { FLAG, IN(CONNECT), false },
    [MQTT_PROP_WILL_DELAY] = { LONG, IN(WILL), false },
    [MQTT_PROP_REQUEST_RESPONSE_INFO] = { FLAG, IN(CONNECT), false },
    [MQTT_PROP_RESPONSE_INFO] = { TEXT, IN(CONNACK), false },
    [MQTT_PROP_SERVER_REFERENCE] = { TEXT, IN(CONNACK) | IN(DISCONNECT), false },
    [MQTT_PROP_REASON_STRING] = { TEXT, IN_REPLIES, false },
    [MQTT_PROP_RECEIVE_MAXIMUM] = { SHORT, IN_HANDSHAKE, true },
    [MQTT_PROP_TOPIC_ALIAS_MAXIMUM] = { SHORT, IN_HANDSHAKE, false },
    [MQTT_PROP_TOPIC_ALIAS] = { SHORT, IN(PUBLISH), false },
    [MQTT_PROP_MAXIMUM_QOS] = { FLAG, IN(CONNACK), false },
    [MQTT_PROP_RETAIN_AVAILABLE] = { FLAG, IN(CONNACK), false },
    [MQTT_PROP_USER] = { PAIR, ~0U, false },
    [MQTT_PROP_MAXIMUM_PACKET_SIZE] = { LONG, IN_HANDSHAKE, true },
    [MQTT_PROP_WILDCARDS_AVAILABLE] = { FLAG, IN(CONNACK), false },
    [MQTT_PROP_SUBSCRIPTION_IDS_AVAILABLE] = { FLAG, IN(CONNACK), false },
    [MQTT_PROP_SHARED_AVAILABLE] = { FLAG, IN(CONNACK), false },
};

static size_t width_of(enum shape shape)
{
    return shape == FLAG ? 1 : shape == SHORT ? 2 : 4;
}

__attribute__((always_inline)) static inline struct mqtt_property
read_property(struct mqtt_reader *in)
{
    struct bytes start = in->rest;
    uint32_t id = mqtt_read_number(in, 1);
    struct mqtt_property p = { .id = id < MQTT_PROP_END ? id : 0 };
    enum shape shape = kinds[p.id].shape;
    if (shape == UNKNOWN)
        mqtt_fail(in, MQTT_MALFORMED_PACKET, "an unknown property");
    if (shape == PAIR)
        p.name = mqtt_read_binary(in);
    if (shape >= TEXT)
        p.value = mqtt_read_binary(in);
    else
        p.number = shape == VARINT ? mqtt_read_varint(in) : mqtt_read_number(in, width_of(shape));
    p.encoded = bytes_of(start.ptr, start.len - in->rest.len);
    return p;
}

static bool is_text(struct mqtt_properties *all, struct bytes text)
{
    if (words_printable(text))
        return true;
    all->printable = false;
    return bytes_is_text(text);
}

static void check_property(struct mqtt_reader *in, const struct mqtt_property *p, unsigned type,
                           struct mqtt_properties *all)
{
    enum shape shape = kinds[p->id].shape;
    bool repeatable =
        p->id == MQTT_PROP_USER || (p->id == MQTT_PROP_SUBSCRIPTION_ID && type == MQTT_PUBLISH);
    if (!(kinds[p->id].packets & 1U << type))
        mqtt_fail(in, MQTT_MALFORMED_PACKET, "a property does not belong in this packet");
    else if ((shape == TEXT || shape == PAIR) && !(is_text(all, p->name) && is_text(all, p->value)))
        mqtt_fail(in, MQTT_MALFORMED_PACKET, "a property is not valid UTF-8");
    else if (mqtt_has(all, p->id) && !repeatable)
        mqtt_fail(in, MQTT_PROTOCOL_ERROR, "a property is given twice");
    else if ((kinds[p->id].nonzero && p->number == 0) || (shape == FLAG && p->number > 1))
        mqtt_fail(in, MQTT_PROTOCOL_ERROR, "a property's value is out of range");
    else if (p->id == MQTT_PROP_RESPONSE_TOPIC && !topic_name_valid(p->value))
        mqtt_fail(in, MQTT_PROTOCOL_ERROR, "the response topic is not a topic name");
}

struct mqtt_status mqtt_check_properties(struct mqtt_properties *all, unsigned type)
{
    struct mqtt_reader in = { .rest = all->encoded };
    all->present = 0;
    all->printable = true;
    while (in.rest.len) {
        struct mqtt_property p = read_property(&in);
        check_property(&in, &p, type, all);
        all->present |= MQTT_PROP_BIT(p.id);
    }
    return in.status;
}

struct mqtt_properties mqtt_read_properties(struct mqtt_reader *in, unsigned type)
{
    struct mqtt_properties all = { .encoded = mqtt_read_bytes(in, mqtt_read_varint(in)) };
    struct mqtt_status status = mqtt_check_properties(&all, type);
    if (status.code == MQTT_SUCCESS)
        return all;
    mqtt_fail(in, status.code, status.detail);
    return (struct mqtt_properties){ 0 };
}

bool mqtt_property_next(struct bytes *rest, struct mqtt_property *out)
{
    if (!rest->len)
        return false;
    struct mqtt_reader in = { .rest = *rest };
    *out = read_property(&in);
    *rest = in.rest;
    return in.status.code == MQTT_SUCCESS;
}

static bool find(const struct mqtt_properties *p, enum mqtt_property_id id,
                 struct mqtt_property *out)
{
    for (struct bytes rest = p->encoded; mqtt_has(p, id) && mqtt_property_next(&rest, out);) {
        if (out->id == id)
            return true;
    }
    return false;
}

uint32_t mqtt_number(const struct mqtt_properties *p, enum mqtt_property_id id, uint32_t absent)
{
    struct mqtt_property found;
    return find(p, id, &found) ? found.number : absent;
}

struct bytes mqtt_value(const struct mqtt_properties *p, enum mqtt_property_id id)
{
    struct mqtt_property found;
    return find(p, id, &found) ? found.value : bytes_of(NULL, 0);
}

bool mqtt_find_user_property(struct bytes encoded, struct bytes name, struct mqtt_property *out)
{
    while (mqtt_property_next(&encoded, out)) {
        if (out->id == MQTT_PROP_USER && bytes_equal(out->name, name))
            return true;
    }
    return false;
}

void mqtt_add_number(struct buf *out, enum mqtt_property_id id, uint32_t number)
{
    uint8_t *end = mqtt_write_number(buf_reserve(out, 5), id, 1);
    enum shape shape = kinds[id].shape;
    end = shape == VARINT ? mqtt_write_varint(end, number)
                          : mqtt_write_number(end, number, width_of(shape));
    out->len = (size_t)(end - out->ptr);
}

void mqtt_add_value(struct buf *out, enum mqtt_property_id id, struct bytes value)
{
    mqtt_write_binary(mqtt_write_number(buf_reserve(out, 3 + value.len), id, 1), value);
    out->len += 3 + value.len;
}

void mqtt_add_user_property(struct buf *out, struct bytes name, struct bytes value)
{
    mqtt_add_value(out, MQTT_PROP_USER, name);
    mqtt_write_binary(buf_reserve(out, 2 + value.len), value);
    out->len += 2 + value.len;
}

struct bytes mqtt_message_properties(const struct mqtt_properties *p, struct buf *scratch)
{
    const uint64_t left_behind =
        MQTT_PROP_BIT(MQTT_PROP_MESSAGE_EXPIRY) | MQTT_PROP_BIT(MQTT_PROP_TOPIC_ALIAS) |
        MQTT_PROP_BIT(MQTT_PROP_SUBSCRIPTION_ID) | MQTT_PROP_BIT(MQTT_PROP_WILL_DELAY);
    uint64_t to_come = p->present & left_behind;
    if (!to_come)
        return p->encoded;
    struct bytes rest = p->encoded;
    scratch->len = 0;
    for (struct mqtt_property property; to_come && mqtt_property_next(&rest, &property);) {
        if (!(MQTT_PROP_BIT(property.id) & left_behind))
            buf_append(scratch, property.encoded);
        else if (property.id != MQTT_PROP_SUBSCRIPTION_ID) /* the one that may come again */
            to_come &= ~MQTT_PROP_BIT(property.id);
    }
    if (!scratch->len)
        return rest;
    buf_append(scratch, rest);
    return buf_bytes(scratch);
}
