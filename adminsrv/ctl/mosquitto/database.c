/* After its header the file is a row of chunks: a type, a length, a C struct as it lay in memory,
 * and the texts whose lengths that gives. */
#include "adminsrv/ctl/mosquitto/database.h"

#include <stdlib.h>

#include "common/mqtt/properties.h"

#define MAGIC BYTES("\x00\xb5\x00mosquitto db")

enum { VERSION = 6 };
enum chunk { CONFIG = 1, MESSAGE, DELIVERY, RETAINED, SUBSCRIPTION, CLIENT };
/* Of an outgoing QoS 2 message that the client has received. */
enum { STATE_RESEND_PUBREL = 6, STATE_AWAITS_PUBCOMP = 9 };

struct parser {
    struct ctl_database *out;
    struct bytes last_name; /* of a client */
    bool name_is_stale;
};

static uint64_t read_native(struct mqtt_reader *in)
{
    uint64_t value = 0;
    bytes_put((uint8_t *)&value, mqtt_read_bytes(in, sizeof value));
    return value;
}

static struct bytes read_text(struct mqtt_reader *in, size_t len)
{
    struct bytes text = mqtt_read_bytes(in, len);
    if (!bytes_is_text(text))
        mqtt_fail(in, MQTT_MALFORMED_PACKET, "not text");
    return text;
}

static void read_message(struct parser *p, struct mqtt_reader *in)
{
    struct ctl_saved_message message = { .id = read_native(in) };
    message.expires_utc_s = (int64_t)read_native(in);
    size_t payload_len = mqtt_read_number(in, 4);
    mqtt_read_bytes(in, 2); /* its packet id */
    size_t source_len = mqtt_read_number(in, 2);
    source_len += mqtt_read_number(in, 2);
    size_t topic_len = mqtt_read_number(in, 2);
    mqtt_read_bytes(in, 2); /* the port that it came in on */
    message.content.qos = (uint8_t)mqtt_read_number(in, 1);
    message.retain = mqtt_read_number(in, 1);
    mqtt_read_bytes(in, source_len);
    message.content.topic = read_text(in, topic_len);
    message.content.payload = mqtt_read_bytes(in, payload_len);
    if (in->rest.len) {
        struct mqtt_reader rest = { .rest = in->rest };
        struct mqtt_properties properties = mqtt_read_properties(&rest, MQTT_PUBLISH);
        if (rest.status.code == MQTT_SUCCESS)
            message.content.properties = properties.encoded;
        else
            message.content.defect = rest.status.detail;
    }
    *BUF_PUSH(&p->out->messages, struct ctl_saved_message) = message;
}

static void read_delivery(struct parser *p, struct mqtt_reader *in)
{
    struct ctl_saved_delivery delivery = { .message_id = read_native(in) };
    mqtt_read_bytes(in, 2); /* its packet id */
    size_t id_len = mqtt_read_number(in, 2);
    delivery.qos = (uint8_t)mqtt_read_number(in, 1);
    uint32_t state = mqtt_read_number(in, 1);
    delivery.retain = mqtt_read_number(in, 1) >> 4;
    delivery.incoming = mqtt_read_number(in, 1) == 0;
    delivery.client_id = read_text(in, id_len);
    if (in->rest.len) {
        struct mqtt_reader rest = { .rest = in->rest };
        struct mqtt_properties properties = mqtt_read_properties(&rest, MQTT_PUBLISH);
        if (rest.status.code == MQTT_SUCCESS)
            delivery.identifier = mqtt_number(&properties, MQTT_PROP_SUBSCRIPTION_ID, 0);
    }
    if (delivery.qos && state != STATE_RESEND_PUBREL && state != STATE_AWAITS_PUBCOMP)
        *BUF_PUSH(&p->out->deliveries, struct ctl_saved_delivery) = delivery;
}

static void read_subscription(struct parser *p, struct mqtt_reader *in)
{
    struct ctl_saved_subscription sub = { .identifier = mqtt_read_number(in, 4) };
    size_t id_len = mqtt_read_number(in, 2);
    size_t filter_len = mqtt_read_number(in, 2);
    sub.qos = (uint8_t)mqtt_read_number(in, 1);
    sub.options = (uint8_t)mqtt_read_number(in, 1);
    mqtt_read_bytes(in, 2); /* padding */
    sub.client_id = read_text(in, id_len);
    sub.filter = read_text(in, filter_len);
    *BUF_PUSH(&p->out->subscriptions, struct ctl_saved_subscription) = sub;
}

/* For a client without a name, Mosquitto 2.0.11 writes that of the last client that had one. The
 * bytes of its length are swapped each time, so first it runs on past a NUL, then it is whole
 * again, and so on. */
static struct bytes true_name(struct parser *p, struct bytes written)
{
    bool overruns = !bytes_is_text(written);
    bool is_stale = overruns || (p->name_is_stale && bytes_equal(written, p->last_name));
    p->name_is_stale = overruns;
    if (is_stale)
        return BYTES("");
    p->last_name = written;
    return written;
}

static void read_client(struct parser *p, struct mqtt_reader *in)
{
    struct ctl_saved_client client = { .expires_utc_s = (int64_t)read_native(in) };
    client.expiry_s = mqtt_read_number(in, 4);
    mqtt_read_bytes(in, 2); /* its last packet id */
    size_t id_len = mqtt_read_number(in, 2);
    mqtt_read_bytes(in, 2); /* its listener's port */
    size_t name_len = mqtt_read_number(in, 2);
    if (in->rest.len == id_len + name_len + 4)
        mqtt_read_bytes(in, 4); /* padding, on all machines but 32-bit x86 */
    client.id = read_text(in, id_len);
    client.username = true_name(p, mqtt_read_bytes(in, name_len));
    *BUF_PUSH(&p->out->clients, struct ctl_saved_client) = client;
}

static void read_chunk(struct parser *p, uint32_t type, struct mqtt_reader *in)
{
    if (type == CONFIG) {
        read_native(in);
        p->out->at_shutdown = mqtt_read_number(in, 1);
    } else if (type == MESSAGE) {
        read_message(p, in);
    } else if (type == DELIVERY) {
        read_delivery(p, in);
    } else if (type == RETAINED) {
        *BUF_PUSH(&p->out->retained, struct ctl_saved_delivery) =
            (struct ctl_saved_delivery){ .message_id = read_native(in) };
    } else if (type == SUBSCRIPTION) {
        read_subscription(p, in);
    } else if (type == CLIENT) {
        read_client(p, in);
    } else {
        mqtt_fail(in, MQTT_MALFORMED_PACKET, "unknown");
    }
}

static int compare_ids(const void *first, const void *second)
{
    uint64_t a = ((const struct ctl_saved_message *)first)->id;
    uint64_t b = ((const struct ctl_saved_message *)second)->id;
    return (a > b) - (a < b);
}

static void find_messages(const struct buf *messages, struct buf *deliveries)
{
    for (size_t i = 0; i < BUF_COUNT(deliveries, struct ctl_saved_delivery); i++) {
        struct ctl_saved_delivery *d = &BUF_ITEMS(deliveries, struct ctl_saved_delivery)[i];
        struct ctl_saved_message key = { .id = d->message_id };
        d->message =
            bsearch(&key, messages->ptr, messages->len / sizeof key, sizeof key, compare_ids);
    }
}

bool ctl_database_recognise(struct bytes file)
{
    return bytes_starts_with(file, MAGIC);
}

bool ctl_database_parse(struct bytes file, struct ctl_database *out, struct fault *fault)
{
    *out = (struct ctl_database){ 0 };
    if (!ctl_database_recognise(file))
        return fault_set(fault, FAULT_INVALID_INPUT, "is %s",
                         bytes_starts_with(file, BYTES("SQLite format"))
                             ? "an SQLite database, as a persistence plugin keeps, and only a "
                               "mosquitto.db can be read"
                             : "not a mosquitto.db");
    struct mqtt_reader in = { .rest = bytes_skip(file, MAGIC.len) };
    mqtt_read_bytes(&in, 4); /* a checksum that is always 0 */
    uint32_t version = mqtt_read_number(&in, 4);
    if (version != VERSION)
        return fault_set(fault, FAULT_INVALID_INPUT,
                         "has format %u, and only %d, which Mosquitto 2 writes, can be read",
                         version, VERSION);
    struct parser parser = { .out = out };
    while (in.rest.len) {
        size_t offset = file.len - in.rest.len;
        uint32_t type = mqtt_read_number(&in, 4);
        struct mqtt_reader chunk = { .rest = mqtt_read_bytes(&in, mqtt_read_number(&in, 4)) };
        read_chunk(&parser, type, &chunk);
        if (in.status.code != MQTT_SUCCESS || chunk.status.code != MQTT_SUCCESS)
            return fault_set(fault, FAULT_INVALID_INPUT, "is damaged or cut short at byte %zu",
                             offset);
    }
    if (out->messages.len) {
        qsort(out->messages.ptr, BUF_COUNT(&out->messages, struct ctl_saved_message),
              sizeof(struct ctl_saved_message), compare_ids);
        find_messages(&out->messages, &out->deliveries);
        find_messages(&out->messages, &out->retained);
    }
    return true;
}

void ctl_database_deinit(struct ctl_database *database)
{
    buf_deinit(&database->messages);
    buf_deinit(&database->clients);
    buf_deinit(&database->subscriptions);
    buf_deinit(&database->deliveries);
    buf_deinit(&database->retained);
}
