/* MQTT 5.0 properties. They stay in their encoded form, which is also how they are forwarded
 * and stored. */
#pragma once

#include "common/base/buf.h"
#include "common/mqtt/wire.h"

#define MQTT_PROP_BIT(id) ((uint64_t)1 << (id))

/* Stands for the will's properties where a packet type is asked for. */
enum { MQTT_WILL = 0 };

struct mqtt_properties {
    struct bytes encoded; /* without the length in front */
    uint64_t present;     /* MQTT_PROP_BIT of each; set by decoding, ignored by encoding */
    bool printable;       /* likewise: its texts are ASCII, without control characters */
};

struct mqtt_property {
    enum mqtt_property_id id;
    uint32_t number;
    struct bytes name; /* of a user property */
    struct bytes value;
    struct bytes encoded;
};

/* Checks all->encoded against the packet type, and sets the other members. */
struct mqtt_status mqtt_check_properties(struct mqtt_properties *all, unsigned type);
/* Reads the length and the properties, and checks them likewise. */
struct mqtt_properties mqtt_read_properties(struct mqtt_reader *in, unsigned type);

/* Takes the next one off properties that have been checked; false at the end. */
bool mqtt_property_next(struct bytes *rest, struct mqtt_property *out);

static inline bool mqtt_has(const struct mqtt_properties *p, enum mqtt_property_id id)
{
    return p->present & MQTT_PROP_BIT(id);
}

uint32_t mqtt_number(const struct mqtt_properties *p, enum mqtt_property_id id, uint32_t absent);
struct bytes mqtt_value(const struct mqtt_properties *p, enum mqtt_property_id id);
/* The first user property with this name. */
bool mqtt_find_user_property(struct bytes encoded, struct bytes name, struct mqtt_property *out);

/* These append encoded properties. Texts hold at most 65,535 bytes. */
void mqtt_add_number(struct buf *out, enum mqtt_property_id id, uint32_t number);
void mqtt_add_value(struct buf *out, enum mqtt_property_id id, struct bytes value);
void mqtt_add_user_property(struct buf *out, struct bytes name, struct bytes value);

/* The properties that travel with a message to its receivers: all but the expiry, and those that
 * concern one hop. Borrows from p, or from scratch, which it overwrites. */
struct bytes mqtt_message_properties(const struct mqtt_properties *p, struct buf *scratch);
