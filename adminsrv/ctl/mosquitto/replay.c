/* Fetching Mosquitto's retained messages by subscribing to everything, in MQTT 5.0.
 *
 * Nothing marks the end of a replay, and Mosquitto silently cuts one short at its queue limit. The
 * only evidence is its count under $SYS, which it refreshes every ten seconds or so. So the
 * messages are kept current until a refresh has passed and a ping has been answered with no message
 * before it, and only then compared with it. */
#include "adminsrv/ctl/mosquitto/replay.h"

#include <stdio.h>
#include <stdlib.h>

#include <uv.h>

#include "adminsrv/ctl/base/print.h"
#include "adminsrv/ctl/mosquitto/link.h"
#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/mqtt/decode.h"
#include "common/mqtt/encode.h"
#include "common/text/base64.h"

enum {
    PATIENCE_MS = 15000, /* without a new message or a refresh */
    KEEP_ALIVE_S = 60,
    PING_INTERVAL_MS = 200,
    MAX_REFRESHES = 2, /* the first may itself add topics under $SYS */
    PROGRESS_STEP = 10000,
};

struct fetch {
    struct ctl_replay *replay;
    struct ctl_mqtt *mqtt;
    bool connected;
    int refreshes;
    int64_t count; /* as last published, or -1 */
    int64_t progress_ms;
    int64_t ping_ms;
    bool pinging;
    bool quiet; /* no progress since the ping left */
    bool done;
};

static int compare_topic(const void *key, const struct tree_node *node)
{
    return bytes_compare(*(const struct bytes *)key,
                         CONTAINER_OF(node, struct ctl_retained, node)->topic);
}

static bool forget(struct tree *tree, struct bytes topic)
{
    struct tree_node *node = tree_remove(tree, &topic);
    if (!node)
        return false;
    free(CONTAINER_OF(node, struct ctl_retained, node));
    return true;
}

void ctl_replay_deinit(struct ctl_replay *replay)
{
    struct tree *const trees[] = { &replay->messages, &replay->system };
    for (size_t i = 0; i < ARRAY_LEN(trees); i++) {
        while (trees[i]->root)
            forget(trees[i], CONTAINER_OF(trees[i]->root, struct ctl_retained, node)->topic);
    }
}

/* Returns whether the topic is new. */
static bool remember(struct tree *tree, struct ctl_retained message)
{
    bool known = forget(tree, message.topic);
    if (!message.payload.len && !message.defect)
        return false;
    struct ctl_retained *copy =
        mem_alloc(sizeof *copy + message.topic.len + message.properties.len + message.payload.len);
    *copy = message;
    struct bytes *const parts[] = { &copy->topic, &copy->properties, &copy->payload };
    uint8_t *end = (uint8_t *)(copy + 1);
    for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
        struct bytes given = *parts[i];
        parts[i]->ptr = end;
        end = bytes_put(end, given);
    }
    tree_insert(tree, &copy->topic, &copy->node);
    return !known;
}

static void note_progress(struct fetch *f)
{
    f->progress_ms = clock_monotonic_ms();
    f->quiet = false;
}

static bool read_system(struct fetch *f, struct ctl_retained message, struct fault *fault)
{
    bool is_new = remember(&f->replay->system, message);
    if (bytes_equal(message.topic, BYTES("$SYS/broker/uptime")) && !is_new) {
        f->refreshes++;
        note_progress(f);
    } else if (bytes_equal(message.topic, BYTES("$SYS/broker/retained messages/count"))) {
        char *text = bytes_dup(message.payload);
        f->count = strtoll(text, NULL, 10);
        free(text);
    } else if (bytes_equal(message.topic, BYTES("$SYS/broker/version")) &&
               !bytes_starts_with(message.payload, BYTES("mosquitto"))) {
        return fault_set(fault, FAULT_UNAVAILABLE, "it is not Mosquitto but %.*s",
                         BYTES_ARG(message.payload));
    }
    return true;
}

static bool is_sound(struct mqtt_status status, struct fault *fault)
{
    return status.code == MQTT_SUCCESS ||
           fault_set(fault, FAULT_UNAVAILABLE, "it sent a packet in which %s", status.detail);
}

static void send_ack(struct fetch *f, enum mqtt_type type, uint16_t packet_id)
{
    uint8_t packet[MQTT_MAX_ACK];
    uint8_t *end = mqtt_write_ack(packet, type, packet_id, false, MQTT_SUCCESS);
    buf_append(ctl_mqtt_output(f->mqtt), bytes_of(packet, (size_t)(end - packet)));
}

static bool read_publish(struct fetch *f, const struct mqtt_frame *frame, struct fault *fault)
{
    struct mqtt_publish publish;
    struct mqtt_status status = mqtt_decode_publish(frame, MQTT_V5, &publish);
    /* Mosquitto keeps some properties that the standard forbids, such as a response topic with a
     * wildcard. That costs the one message, and not the whole copy. */
    bool bad_property = status.code == MQTT_PROTOCOL_ERROR && (!publish.qos || publish.packet_id);
    if (!bad_property && !is_sound(status, fault))
        return false;
    if (publish.qos)
        send_ack(f, publish.qos == 1 ? MQTT_PUBACK : MQTT_PUBREC, publish.packet_id);
    struct ctl_retained message = { .qos = publish.qos,
                                    .defect = bad_property ? status.detail : NULL,
                                    .topic = publish.topic,
                                    .properties = publish.properties.encoded,
                                    .payload = publish.payload };
    if (publish.retain && bytes_starts_with(message.topic, BYTES("$SYS/")))
        return read_system(f, message, fault);
    if (publish.retain && remember(&f->replay->messages, message)) {
        note_progress(f);
        if (tree_count(&f->replay->messages) % PROGRESS_STEP == 0)
            ctl_warn("%zu retained messages received", tree_count(&f->replay->messages));
    }
    return true;
}

/* What may be in flight does not count against the queue, so the most is asked for. */
static void send_connect(struct fetch *f, const struct ctl_mqtt_peer *peer)
{
    char id[32];
    (void)snprintf(id, sizeof id, "elxmqttctl%d", (int)uv_os_getpid());
    struct buf properties = { 0 };
    mqtt_add_number(&properties, MQTT_PROP_RECEIVE_MAXIMUM, UINT16_MAX);
    const struct mqtt_connect connect = {
        .version = MQTT_V5,
        .clean_start = true,
        .keep_alive_s = KEEP_ALIVE_S,
        .properties.encoded = buf_bytes(&properties),
        .client_id = bytes_str(id),
        .has_username = *peer->username,
        .username = bytes_str(peer->username),
        .has_password = *peer->password,
        .password = bytes_str(peer->password),
    };
    mqtt_encode_connect(ctl_mqtt_output(f->mqtt), &connect);
    buf_deinit(&properties);
}

/* QoS 2 leaves each message its own, and Retain As Published marks those retained meanwhile. */
static void send_subscribe(struct fetch *f)
{
    const uint8_t options = 2 | MQTT_OPTION_RETAIN_AS_PUBLISHED;
    struct buf filters = { 0 };
    mqtt_filter_add(&filters, BYTES("$SYS/#"), &options);
    mqtt_filter_add(&filters, BYTES("#"), &options);
    const struct mqtt_list list = { .packet_id = 1, .items = buf_bytes(&filters) };
    mqtt_encode_list(ctl_mqtt_output(f->mqtt), MQTT_SUBSCRIBE, MQTT_V5, &list);
    buf_deinit(&filters);
}

static bool read_connack(struct fetch *f, const struct mqtt_frame *frame, struct fault *fault)
{
    enum { OLD_BAD_VERSION = 1 };
    struct mqtt_connack connack;
    if (!is_sound(mqtt_decode_connack(frame, MQTT_V5, &connack), fault))
        return false;
    unsigned code = connack.code;
    if (code == MQTT_BAD_CREDENTIALS || code == MQTT_NOT_AUTHORIZED)
        return fault_set(fault, FAULT_UNAUTHORIZED, "it refused the login");
    if (code == OLD_BAD_VERSION)
        return fault_set(fault, FAULT_UNAVAILABLE,
                         "it lacks MQTT 5.0, which came with Mosquitto 1.6");
    if (code)
        return fault_set(fault, FAULT_UNAVAILABLE, "it refused the connection with code 0x%02x",
                         code);
    f->connected = true;
    send_subscribe(f);
    return true;
}

static void read_pingresp(struct fetch *f)
{
    f->pinging = false;
    if (!f->quiet || !f->refreshes)
        return;
    size_t held = tree_count(&f->replay->messages) + tree_count(&f->replay->system);
    f->done = f->count == (int64_t)held || f->refreshes >= MAX_REFRESHES;
    if (f->done)
        f->replay->counted = f->count;
}

static bool read_pubrel(struct fetch *f, const struct mqtt_frame *frame, struct fault *fault)
{
    struct mqtt_ack ack;
    if (!is_sound(mqtt_decode_ack(frame, MQTT_V5, &ack), fault))
        return false;
    send_ack(f, MQTT_PUBCOMP, ack.packet_id);
    return true;
}

static bool read_packet(struct fetch *f, const struct mqtt_frame *frame, struct fault *fault)
{
    switch (frame->type) {
    case MQTT_CONNACK:
        return read_connack(f, frame, fault);
    case MQTT_PUBLISH:
        return read_publish(f, frame, fault);
    case MQTT_PUBREL:
        return read_pubrel(f, frame, fault);
    case MQTT_PINGRESP:
        read_pingresp(f);
        return true;
    default:
        return true;
    }
}

static bool step(struct fetch *f, struct fault *fault)
{
    int64_t now_ms = clock_monotonic_ms();
    if (now_ms - f->progress_ms > PATIENCE_MS) {
        f->done = true;
        return f->connected || fault_set(fault, FAULT_UNAVAILABLE, "it does not answer in MQTT");
    }
    if (f->connected && !f->pinging && now_ms - f->ping_ms >= PING_INTERVAL_MS) {
        mqtt_encode_bare(ctl_mqtt_output(f->mqtt), MQTT_PINGREQ, 0);
        f->ping_ms = now_ms;
        f->pinging = true;
        f->quiet = true;
    }
    struct mqtt_frame frame;
    return ctl_mqtt_receive(f->mqtt, &frame, fault) && read_packet(f, &frame, fault);
}

bool ctl_replay_fetch(const struct ctl_mqtt_peer *peer, struct ctl_replay *replay,
                      struct fault *fault)
{
    *replay = (struct ctl_replay){ .messages.compare = compare_topic,
                                   .system.compare = compare_topic,
                                   .counted = -1 };
    struct fetch f = { .replay = replay, .mqtt = ctl_mqtt_open(peer, fault), .count = -1 };
    if (!f.mqtt)
        return false;
    replay->reached = true;
    note_progress(&f);
    send_connect(&f, peer);
    bool going = true;
    while (going && !f.done)
        going = step(&f, fault);
    if (going)
        mqtt_encode_bare(ctl_mqtt_output(f.mqtt), MQTT_DISCONNECT, MQTT_SUCCESS);
    ctl_mqtt_close(f.mqtt);
    return going;
}

static void add_user_property(struct json_object *properties, const struct mqtt_property *property)
{
    struct json_object *list = jsonx_get(properties, "userProperties");
    if (!list)
        list = jsonx_set(properties, "userProperties", json_object_new_array());
    struct json_object *pair = json_object_new_object();
    jsonx_set_bytes(pair, "name", property->name);
    jsonx_set_bytes(pair, "value", property->value);
    json_object_array_add(list, pair);
}

/* These are all that a PUBLISH can hold, as neither aliases nor identifiers were asked for. */
static struct json_object *properties_to_json(struct bytes in)
{
    struct json_object *properties = json_object_new_object();
    for (struct mqtt_property p; mqtt_property_next(&in, &p);) {
        if (p.id == MQTT_PROP_PAYLOAD_FORMAT) {
            jsonx_set_int(properties, "payloadFormatIndicator", p.number);
        } else if (p.id == MQTT_PROP_MESSAGE_EXPIRY) {
            jsonx_set_int(properties, "messageExpiryInterval", p.number);
        } else if (p.id == MQTT_PROP_CONTENT_TYPE) {
            jsonx_set_bytes(properties, "contentType", p.value);
        } else if (p.id == MQTT_PROP_RESPONSE_TOPIC) {
            jsonx_set_bytes(properties, "responseTopic", p.value);
        } else if (p.id == MQTT_PROP_CORRELATION_DATA) {
            char *data = base64_encode(p.value);
            jsonx_set_text(properties, "correlationData", data);
            free(data);
        } else if (p.id == MQTT_PROP_USER) {
            add_user_property(properties, &p);
        }
    }
    return properties;
}

struct json_object *ctl_retained_to_json(const struct ctl_retained *message)
{
    struct json_object *json = json_object_new_object();
    jsonx_set_bytes(json, "topic", message->topic);
    jsonx_set_payload(json, message->payload);
    jsonx_set_int(json, "qos", message->qos);
    jsonx_set(json, "properties", properties_to_json(message->properties));
    return json;
}
