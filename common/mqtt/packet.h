/* Packets as values, for both ends of a connection. Decoding allocates nothing, borrows from the
 * frame, and checks all that can be checked without knowing the session; whether a topic or a
 * filter is valid is left to the caller. Properties are ignored below 5.0. */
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

/* Even after a failure, out->version is set if it could be read, and is otherwise 0. */
struct mqtt_status mqtt_decode_connect(const struct mqtt_frame *frame, struct mqtt_connect *out);
struct mqtt_status mqtt_decode_connack(const struct mqtt_frame *frame, uint8_t version,
                                       struct mqtt_connack *out);
struct mqtt_status mqtt_decode_publish(const struct mqtt_frame *frame, uint8_t version,
                                       struct mqtt_publish *out);
struct mqtt_status mqtt_decode_ack(const struct mqtt_frame *frame, uint8_t version,
                                   struct mqtt_ack *out);
struct mqtt_status mqtt_decode_list(const struct mqtt_frame *frame, uint8_t version,
                                    struct mqtt_list *out);
/* PINGREQ and PINGRESP. */
struct mqtt_status mqtt_decode_ping(const struct mqtt_frame *frame, uint8_t version);

/* Takes the next filter off a decoded list's items; options is NULL for UNSUBSCRIBE. */
bool mqtt_filter_next(struct bytes *items, struct bytes *filter, uint8_t *options);
/* Appends one to the items of a list to be encoded. */
void mqtt_filter_add(struct buf *items, struct bytes filter, const uint8_t *options);

/* These append one packet. */
void mqtt_encode_connect(struct buf *out, const struct mqtt_connect *connect);
void mqtt_encode_connack(struct buf *out, uint8_t version, const struct mqtt_connack *connack);
void mqtt_encode_publish(struct buf *out, uint8_t version, const struct mqtt_publish *publish);
void mqtt_encode_list(struct buf *out, enum mqtt_type type, uint8_t version,
                      const struct mqtt_list *list);
/* PINGREQ, PINGRESP, or DISCONNECT with its code, which is left out when 0. */
void mqtt_encode_bare(struct buf *out, enum mqtt_type type, uint8_t code);

/* The hot packets can be written straight to memory; each returns the end. */

enum { MQTT_MAX_ACK = 5 };

/* The code is left out unless with_code, which needs 5.0. */
uint8_t *mqtt_write_ack(uint8_t *out, enum mqtt_type type, uint16_t packet_id, bool with_code,
                        uint8_t code);
/* extra holds this receiver's properties. Past the protocol's limit the size is SIZE_MAX. */
size_t mqtt_publish_size(uint8_t version, const struct mqtt_publish *publish, struct bytes extra);
/* Writes all but the tail that every receiver shares: in 5.0 publish's properties, then the
 * payload. */
uint8_t *mqtt_write_publish_head(uint8_t *out, uint8_t version, const struct mqtt_publish *publish,
                                 struct bytes extra);

/* The 3.x CONNACK return code nearest to a 5.0 reason code. */
uint8_t mqtt_return_code(enum mqtt_code code);
