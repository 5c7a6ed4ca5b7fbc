/* Turns frames into packets. Decoding allocates nothing, borrows from the frame, and checks all
 * that can be checked without knowing the session. Whether a topic or a filter is valid is left to
 * the caller. */
#pragma once

#include "common/mqtt/packet.h"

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
