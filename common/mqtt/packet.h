/* Packets as values, for both ends of a connection; see decode.h and encode.h. Properties are
 * ignored below 5.0. */
#pragma once

#include "common/mqtt/properties.h"

struct mqtt_frame {
    enum mqtt_type type;
    uint8_t flags;
    size_t size; /* of the whole packet; 0 until the fixed header is complete */
    struct bytes body;
};

enum mqtt_framing { MQTT_FRAME_WHOLE, MQTT_FRAME_PARTIAL, MQTT_FRAME_MALFORMED };

struct mqtt_publish {
    struct bytes topic;
    struct bytes payload;
    struct mqtt_properties properties;
    uint16_t packet_id;
    uint8_t qos;
    bool retain;
    bool dup;
    bool plain_topic; /* decoding found it to be a valid name, of printable ASCII without '$' */
};

struct mqtt_connect {
    uint8_t version;
    bool bridge; /* protocol level 0x83 or 0x84 */
    bool clean_start;
    bool has_will;
    bool has_username;
    bool has_password;
    uint16_t keep_alive_s;
    struct mqtt_properties properties;
    struct bytes client_id;
    struct mqtt_publish will;
    struct bytes username;
    struct bytes password;
};

struct mqtt_connack {
    bool session_present;
    uint8_t code; /* a return code below 5.0 */
    struct mqtt_properties properties;
};

/* PUBACK, PUBREC, PUBREL, PUBCOMP and, without a packet id, DISCONNECT. */
struct mqtt_ack {
    uint16_t packet_id;
    uint8_t code;
    struct mqtt_properties properties;
};

/* SUBSCRIBE and UNSUBSCRIBE, whose items are filters; SUBACK and UNSUBACK, whose items are codes.
 */
struct mqtt_list {
    uint16_t packet_id;
    struct mqtt_properties properties;
    struct bytes items;
};

/* Finds the packet that in starts with. */
static inline enum mqtt_framing mqtt_frame(struct bytes in, struct mqtt_frame *out)
{
    size_t remaining = 0;
    *out = (struct mqtt_frame){ 0 };
    for (size_t i = 1; i < in.len; i++) {
        remaining |= (size_t)(in.ptr[i] & 0x7F) << 7 * (i - 1);
        if (in.ptr[i] < 0x80) {
            *out = (struct mqtt_frame){ in.ptr[0] >> 4, in.ptr[0] & 0x0F, i + 1 + remaining,
                                        bytes_of(in.ptr + i + 1, remaining) };
            return out->size <= in.len ? MQTT_FRAME_WHOLE : MQTT_FRAME_PARTIAL;
        }
        if (i + 1 == MQTT_MAX_HEADER)
            return MQTT_FRAME_MALFORMED;
    }
    return MQTT_FRAME_PARTIAL;
}
