/* Turns packets into bytes. */
#pragma once

#include "common/mqtt/packet.h"

/* Appends a filter to the items of a list to be encoded. */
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
