#include "common/mqtt/decode.h"

static void require(struct mqtt_reader *in, bool holds, enum mqtt_code code, const char *detail)
{
    if (!holds)
        mqtt_fail(in, code, detail);
}

/* Field by field: one wide load of both would wait for the two stores that have just set them. */
static struct mqtt_reader reader_of(const struct mqtt_frame *frame)
{
    return (struct mqtt_reader){ .rest = bytes_of(frame->body.ptr, frame->body.len) };
}

/* For every type but PUBLISH, whose flags carry meaning (MQTT-2.1.3-1). 3.1 only calls them
 * unused, as it does the bits that later versions reserve, and so they may hold anything. */
static void check_flags(struct mqtt_reader *in, const struct mqtt_frame *frame, uint8_t version)
{
    bool acknowledged = frame->type == MQTT_PUBREL || frame->type == MQTT_SUBSCRIBE ||
                        frame->type == MQTT_UNSUBSCRIBE;
    require(in, version == MQTT_V31 || frame->flags == (acknowledged ? 2 : 0),
            MQTT_MALFORMED_PACKET, "reserved flags are set");
}

static struct mqtt_status close_frame(struct mqtt_reader *in, const struct mqtt_frame *frame,
                                      uint8_t version)
{
    require(in, in->rest.len == 0, MQTT_MALFORMED_PACKET, "bytes are left over after the packet");
    /* MQTT-1.5.5-1; some 3.x clients always spend two bytes on the length. */
    require(in,
            version != MQTT_V5 ||
                frame->size == 1 + mqtt_varint_size(frame->body.len) + frame->body.len,
            MQTT_MALFORMED_PACKET, "the remaining length is padded");
    return in->status;
}

static uint16_t read_packet_id(struct mqtt_reader *in)
{
    uint16_t id = (uint16_t)mqtt_read_number(in, 2);
    require(in, id != 0, MQTT_PROTOCOL_ERROR, "the packet identifier is 0");
    return id;
}

static struct mqtt_properties read_properties(struct mqtt_reader *in, uint8_t version,
                                              unsigned type)
{
    return version == MQTT_V5 ? mqtt_read_properties(in, type) : (struct mqtt_properties){ 0 };
}

static void read_protocol(struct mqtt_reader *in, struct mqtt_connect *out)
{
    struct bytes name = mqtt_read_binary(in);
    uint32_t level = mqtt_read_number(in, 1);
    bool old_name = bytes_equal(name, BYTES("MQIsdp"));
    require(in, old_name || bytes_equal(name, BYTES("MQTT")), MQTT_MALFORMED_PACKET,
            "the protocol name is not MQTT");
    out->bridge = level == (0x80 | MQTT_V31) || level == (0x80 | MQTT_V311);
    if (out->bridge)
        level &= 0x7F;
    require(in, old_name ? level == MQTT_V31 : level == MQTT_V311 || level == MQTT_V5,
            MQTT_UNSUPPORTED_VERSION, "the protocol level is unknown");
    if (in->status.code == MQTT_SUCCESS)
        out->version = (uint8_t)level;
}

static void read_connect_flags(struct mqtt_reader *in, struct mqtt_connect *out)
{
    uint32_t flags = mqtt_read_number(in, 1);
    if (out->version == MQTT_V31)
        flags &= flags & 0x04 ? ~0x01U : ~0x39U;
    out->clean_start = flags & 0x02;
    out->has_will = flags & 0x04;
    out->will.qos = flags >> 3 & 3;
    out->will.retain = flags & 0x20;
    out->has_password = flags & 0x40;
    out->has_username = flags & 0x80;
    require(in, !(flags & 0x01), MQTT_MALFORMED_PACKET, "the reserved connect flag is set");
    require(in, out->will.qos < 3, MQTT_MALFORMED_PACKET, "the will's QoS is 3");
    require(in, out->has_will || !(flags & 0x38), MQTT_MALFORMED_PACKET,
            "will flags are set without a will");
    require(in, out->has_username || !out->has_password || out->version == MQTT_V5,
            MQTT_MALFORMED_PACKET, "a password is given without a user name");
}

struct mqtt_status mqtt_decode_connect(const struct mqtt_frame *frame, struct mqtt_connect *out)
{
    *out = (struct mqtt_connect){ 0 };
    struct mqtt_reader in = reader_of(frame);
    read_protocol(&in, out);
    check_flags(&in, frame, out->version);
    read_connect_flags(&in, out);
    out->keep_alive_s = (uint16_t)mqtt_read_number(&in, 2);
    out->properties = read_properties(&in, out->version, MQTT_CONNECT);
    require(&in,
            mqtt_has(&out->properties, MQTT_PROP_AUTH_METHOD) ||
                !mqtt_has(&out->properties, MQTT_PROP_AUTH_DATA),
            MQTT_PROTOCOL_ERROR, "authentication data is given without a method");
    out->client_id = mqtt_read_text(&in);
    if (out->has_will) {
        out->will.properties = read_properties(&in, out->version, MQTT_WILL);
        out->will.topic = mqtt_read_text(&in);
        out->will.payload = mqtt_read_binary(&in);
    }
    /* In 3.1 the remaining length overrules these two flags. */
    bool optional = out->version == MQTT_V31;
    if (out->has_username && (in.rest.len || !optional))
        out->username = mqtt_read_text(&in);
    if (out->has_password && (in.rest.len || !optional))
        out->password = mqtt_read_binary(&in);
    return close_frame(&in, frame, out->version);
}

struct mqtt_status mqtt_decode_connack(const struct mqtt_frame *frame, uint8_t version,
                                       struct mqtt_connack *out)
{
    struct mqtt_reader in = reader_of(frame);
    check_flags(&in, frame, version);
    uint32_t flags = mqtt_read_number(&in, 1);
    require(&in, flags <= 1, MQTT_MALFORMED_PACKET, "reserved flags are set");
    *out = (struct mqtt_connack){ .session_present = flags };
    out->code = (uint8_t)mqtt_read_number(&in, 1);
    /* A server that knows only 3.x refuses 5.0 in its own format. */
    if (in.rest.len || out->code == MQTT_SUCCESS)
        out->properties = read_properties(&in, version, MQTT_CONNACK);
    return close_frame(&in, frame, version);
}

/* The control characters, '#', '$' and '+' all lie below ','. */
static uint64_t is_not_plain(uint64_t word)
{
    return word | (word + WORDS_ONES) | (word - WORDS_ONES * ',');
}

struct mqtt_status mqtt_decode_publish(const struct mqtt_frame *frame, uint8_t version,
                                       struct mqtt_publish *out)
{
    struct mqtt_reader in = reader_of(frame);
    out->retain = frame->flags & 1;
    out->qos = frame->flags >> 1 & 3;
    out->dup = frame->flags & 8;
    require(&in, out->qos < 3, MQTT_MALFORMED_PACKET, "the QoS is 3");
    require(&in, out->qos || !out->dup || version == MQTT_V31, MQTT_MALFORMED_PACKET,
            "DUP is set at QoS 0");
    out->topic = mqtt_read_binary(&in);
    out->plain_topic = out->topic.len && !words_any(out->topic, is_not_plain);
    require(&in, out->plain_topic || bytes_is_text(out->topic), MQTT_MALFORMED_PACKET,
            "a string is not valid UTF-8");
    out->packet_id = out->qos ? read_packet_id(&in) : 0;
    out->properties = read_properties(&in, version, MQTT_PUBLISH);
    out->payload = mqtt_read_bytes(&in, in.rest.len);
    return close_frame(&in, frame, version);
}

/* The codes besides 0 that a packet may carry (MQTT 5.0 table 2-6). */
static struct bytes codes_of(enum mqtt_type type)
{
    if (type == MQTT_PUBACK || type == MQTT_PUBREC)
        return BYTES("\x10\x80\x83\x87\x90\x91\x97\x99");
    if (type == MQTT_PUBREL || type == MQTT_PUBCOMP)
        return BYTES("\x92");
    return BYTES("\x04\x80\x81\x82\x83\x87\x89\x8B\x8C\x8D\x8E\x8F\x90\x93\x94\x95\x96\x97\x98\x99"
                 "\x9A\x9B\x9C\x9D\x9E\x9F\xA0\xA1\xA2");
}

struct mqtt_status mqtt_decode_ack(const struct mqtt_frame *frame, uint8_t version,
                                   struct mqtt_ack *out)
{
    struct mqtt_reader in = reader_of(frame);
    check_flags(&in, frame, version);
    *out = (struct mqtt_ack){ 0 };
    if (frame->type != MQTT_DISCONNECT)
        out->packet_id = read_packet_id(&in);
    if (version == MQTT_V5 && in.rest.len) {
        out->code = (uint8_t)mqtt_read_number(&in, 1);
        require(&in, !out->code || bytes_has(codes_of(frame->type), out->code), MQTT_PROTOCOL_ERROR,
                "the reason code does not belong in this packet");
        if (in.rest.len)
            out->properties = mqtt_read_properties(&in, frame->type);
    }
    return close_frame(&in, frame, version);
}

static void check_options(struct mqtt_reader *in, uint8_t version)
{
    uint32_t options = mqtt_read_number(in, 1);
    if (version == MQTT_V31)
        options &= MQTT_OPTION_QOS;
    require(in, options <= (version == MQTT_V5 ? 0x3FU : 2U), MQTT_MALFORMED_PACKET,
            "reserved subscription options are set");
    require(in, (options & MQTT_OPTION_QOS) != 3, MQTT_PROTOCOL_ERROR, "the QoS is 3");
    require(in, options >> 4 != 3, MQTT_PROTOCOL_ERROR, "retain handling is 3");
}

struct mqtt_status mqtt_decode_list(const struct mqtt_frame *frame, uint8_t version,
                                    struct mqtt_list *out)
{
    struct mqtt_reader in = reader_of(frame);
    check_flags(&in, frame, version);
    out->packet_id = read_packet_id(&in);
    out->properties = read_properties(&in, version, frame->type);
    out->items = in.rest;
    if (frame->type == MQTT_SUBACK || frame->type == MQTT_UNSUBACK)
        in.rest.len = 0;
    else
        require(&in, in.rest.len, MQTT_PROTOCOL_ERROR, "there is no topic filter");
    while (in.rest.len) {
        mqtt_read_text(&in);
        if (frame->type == MQTT_SUBSCRIBE)
            check_options(&in, version);
    }
    return close_frame(&in, frame, version);
}

struct mqtt_status mqtt_decode_ping(const struct mqtt_frame *frame, uint8_t version)
{
    struct mqtt_reader in = reader_of(frame);
    check_flags(&in, frame, version);
    return close_frame(&in, frame, version);
}

bool mqtt_filter_next(struct bytes *items, struct bytes *filter, uint8_t *options)
{
    struct mqtt_reader in = { .rest = *items };
    *filter = mqtt_read_binary(&in);
    if (options)
        *options = (uint8_t)mqtt_read_number(&in, 1);
    *items = in.rest;
    return in.status.code == MQTT_SUCCESS;
}
