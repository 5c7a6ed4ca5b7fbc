/* The codec. The input is a row of packets, and each is decoded as every version. What decodes
 * must encode to something that decodes to the same, and in 5.0 to the very bytes that it was. */
#include "common/mqtt/decode.h"
#include "common/mqtt/encode.h"
#include "common/mqtt/packet.h"
#include "tests/fuzz/fuzz.h"

static bool is_good(struct mqtt_status status)
{
    REQUIRE(status.code == MQTT_SUCCESS ||
            (status.code >= MQTT_UNSPECIFIED_ERROR && status.detail));
    return status.code == MQTT_SUCCESS;
}

/* Each property that was let through can be read, and is written as it came. */
static void check_properties(const struct mqtt_properties *properties)
{
    struct buf written = { 0 };
    uint64_t present = 0;
    struct mqtt_property p;
    for (struct bytes rest = properties->encoded; mqtt_property_next(&rest, &p);) {
        present |= MQTT_PROP_BIT(p.id);
        if (p.id == MQTT_PROP_USER)
            mqtt_add_user_property(&written, p.name, p.value);
        else if (p.value.ptr)
            mqtt_add_value(&written, p.id, p.value);
        else
            mqtt_add_number(&written, p.id, p.number);
        REQUIRE(p.id == MQTT_PROP_USER || mqtt_value(properties, p.id).ptr == p.value.ptr);
    }
    REQUIRE(present == properties->present);
    REQUIRE(bytes_equal(buf_bytes(&written), properties->encoded));
    REQUIRE(mqtt_message_properties(properties, &written).len <= properties->encoded.len);
    buf_deinit(&written);
}

static bool recode_connect(const struct mqtt_frame *frame, uint8_t version, struct buf *out)
{
    struct mqtt_connect connect;
    if (!is_good(mqtt_decode_connect(frame, &connect)) || connect.version != version)
        return false;
    REQUIRE(bytes_is_text(connect.client_id) && bytes_is_text(connect.username));
    check_properties(&connect.properties);
    check_properties(&connect.will.properties);
    mqtt_encode_connect(out, &connect);
    return true;
}

static bool recode_connack(const struct mqtt_frame *frame, uint8_t version, struct buf *out)
{
    struct mqtt_connack connack;
    if (!is_good(mqtt_decode_connack(frame, version, &connack)))
        return false;
    check_properties(&connack.properties);
    mqtt_encode_connack(out, version, &connack);
    return true;
}

static bool recode_publish(const struct mqtt_frame *frame, uint8_t version, struct buf *out)
{
    struct mqtt_publish publish;
    if (!is_good(mqtt_decode_publish(frame, version, &publish)))
        return false;
    REQUIRE(publish.qos <= 2 && !publish.qos == !publish.packet_id && bytes_is_text(publish.topic));
    check_properties(&publish.properties);
    mqtt_encode_publish(out, version, &publish);
    return true;
}

static bool recode_list(const struct mqtt_frame *frame, uint8_t version, struct buf *out)
{
    struct mqtt_list list;
    if (!is_good(mqtt_decode_list(frame, version, &list)))
        return false;
    check_properties(&list.properties);
    struct buf items = { 0 };
    if (frame->type == MQTT_SUBSCRIBE || frame->type == MQTT_UNSUBSCRIBE) {
        uint8_t *options = frame->type == MQTT_SUBSCRIBE ? &(uint8_t){ 0 } : NULL;
        for (struct bytes rest = list.items, filter; mqtt_filter_next(&rest, &filter, options);)
            mqtt_filter_add(&items, filter, options);
        REQUIRE(items.len && bytes_equal(buf_bytes(&items), list.items));
    }
    mqtt_encode_list(out, frame->type, version, &list);
    buf_deinit(&items);
    return true;
}

static bool recode_ack(const struct mqtt_frame *frame, uint8_t version, struct buf *out)
{
    struct mqtt_ack ack;
    if (!is_good(mqtt_decode_ack(frame, version, &ack)))
        return false;
    check_properties(&ack.properties);
    bool with_code = ack.code;
    if (frame->type == MQTT_DISCONNECT)
        mqtt_encode_bare(out, frame->type, ack.code);
    else
        mqtt_write_ack(buf_extend(out, 4 + with_code), frame->type, ack.packet_id, with_code,
                       ack.code);
    return true;
}

static bool recode_ping(const struct mqtt_frame *frame, uint8_t version, struct buf *out)
{
    mqtt_encode_bare(out, frame->type, 0);
    return is_good(mqtt_decode_ping(frame, version));
}

static const struct {
    bool (*recode)(const struct mqtt_frame *frame, uint8_t version, struct buf *out);
    bool one_spelling; /* in 5.0, where the others may leave their last fields out */
} types[MQTT_AUTH + 1] = {
    [MQTT_CONNECT] = { recode_connect, true }, [MQTT_CONNACK] = { recode_connack, false },
    [MQTT_PUBLISH] = { recode_publish, true }, [MQTT_PUBACK] = { recode_ack, false },
    [MQTT_PUBREC] = { recode_ack, false },     [MQTT_PUBREL] = { recode_ack, false },
    [MQTT_PUBCOMP] = { recode_ack, false },    [MQTT_SUBSCRIBE] = { recode_list, true },
    [MQTT_SUBACK] = { recode_list, true },     [MQTT_UNSUBSCRIBE] = { recode_list, true },
    [MQTT_UNSUBACK] = { recode_list, true },   [MQTT_PINGREQ] = { recode_ping, true },
    [MQTT_PINGRESP] = { recode_ping, true },   [MQTT_DISCONNECT] = { recode_ack, false },
};

static void check_packet(struct bytes packet, uint8_t version)
{
    struct buf first = { 0 };
    struct buf second = { 0 };
    struct mqtt_frame frame;
    REQUIRE(mqtt_frame(packet, &frame) == MQTT_FRAME_WHOLE);
    if (types[frame.type].recode && types[frame.type].recode(&frame, version, &first)) {
        if (version == MQTT_V5 && types[frame.type].one_spelling)
            REQUIRE(bytes_equal(buf_bytes(&first), packet));
        REQUIRE(mqtt_frame(buf_bytes(&first), &frame) == MQTT_FRAME_WHOLE);
        REQUIRE(frame.size == first.len && types[frame.type].recode(&frame, version, &second));
        REQUIRE(bytes_equal(buf_bytes(&first), buf_bytes(&second)));
    }
    buf_deinit(&first);
    buf_deinit(&second);
}

void fuzz_one(struct bytes input)
{
    for (struct mqtt_frame frame; mqtt_frame(input, &frame) == MQTT_FRAME_WHOLE;) {
        uint8_t *copy = fuzz_copy(fuzz_take(&input, frame.size));
        for (int version = MQTT_V31; version <= MQTT_V5; version++)
            check_packet(bytes_of(copy, frame.size), (uint8_t)version);
        REQUIRE(mqtt_frame(bytes_of(copy, frame.size - 1), &frame) == MQTT_FRAME_PARTIAL);
        free(copy);
    }
}
