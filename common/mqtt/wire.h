/* MQTT's data representations (5.0 section 1.5). */
#pragma once

#include "common/base/words.h"
#include "common/mqtt/mqtt.h"

/* The outcome of decoding: MQTT_SUCCESS, or the reason code owed to the sender and a static
 * phrase for the operator. */
struct mqtt_status {
    enum mqtt_code code;
    const char *detail;
};

/* Keeps the first failure. After one, reads give zeros, so decoders check once at the end. */
struct mqtt_reader {
    struct bytes rest;
    struct mqtt_status status;
};

static inline void mqtt_fail(struct mqtt_reader *in, enum mqtt_code code, const char *detail)
{
    if (in->status.code == MQTT_SUCCESS)
        in->status = (struct mqtt_status){ code, detail };
    in->rest.len = 0;
}

static inline struct bytes mqtt_read_bytes(struct mqtt_reader *in, size_t len)
{
    if (len > in->rest.len) {
        mqtt_fail(in, MQTT_MALFORMED_PACKET, "a field runs past the end of the packet");
        return bytes_of(NULL, 0);
    }
    struct bytes field = bytes_of(in->rest.ptr, len);
    in->rest = bytes_skip(in->rest, len);
    return field;
}

/* A big-endian integer of 1, 2 or 4 bytes. */
static inline uint32_t mqtt_read_number(struct mqtt_reader *in, size_t width)
{
    struct bytes field = mqtt_read_bytes(in, width);
    uint32_t value = 0;
    for (size_t i = 0; i < field.len; i++)
        value = value << 8 | field.ptr[i];
    return value;
}

static inline uint32_t mqtt_read_varint(struct mqtt_reader *in)
{
    uint32_t value = 0;
    for (unsigned shift = 0; shift < 28; shift += 7) {
        uint32_t byte = mqtt_read_number(in, 1);
        value |= (byte & 0x7F) << shift;
        if (byte == 0 && shift > 0) /* MQTT-1.5.5-1 */
            break;
        if (byte < 0x80)
            return value;
    }
    mqtt_fail(in, MQTT_MALFORMED_PACKET, "a variable byte integer is too long");
    return 0;
}

static inline struct bytes mqtt_read_binary(struct mqtt_reader *in)
{
    return mqtt_read_bytes(in, mqtt_read_number(in, 2));
}

static inline struct bytes mqtt_read_text(struct mqtt_reader *in)
{
    struct bytes text = mqtt_read_binary(in);
    if (!words_printable(text) && !bytes_is_text(text))
        mqtt_fail(in, MQTT_MALFORMED_PACKET, "a string is not valid UTF-8");
    return text;
}

static inline size_t mqtt_varint_size(size_t value)
{
    return value < 1U << 7 ? 1 : value < 1U << 14 ? 2 : value < 1U << 21 ? 3 : 4;
}

/* The writers return the end of what they wrote. */

static inline uint8_t *mqtt_write_number(uint8_t *out, uint32_t value, size_t width)
{
    while (width--)
        *out++ = (uint8_t)(value >> 8 * width);
    return out;
}

static inline uint8_t *mqtt_write_varint(uint8_t *out, size_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

static inline uint8_t *mqtt_write_binary(uint8_t *out, struct bytes value)
{
    return bytes_put(mqtt_write_number(out, (uint32_t)value.len, 2), value);
}
