/* Fetching Mosquitto's retained messages by subscribing to everything, in MQTT 5.0.
 *
 * Nothing marks the end of a replay, and Mosquitto silently cuts one short at its queue limit. The
 * only witness is its count under $SYS, which it refreshes every ten seconds or so. So the messages
 * are kept current until a refresh has passed and a ping has found the line empty, and only then
 * compared with it. */
#include "adminsrv/ctl/mosquitto/replay.h"

#include <stdio.h>
#include <stdlib.h>

#include <uv.h>

#include "adminsrv/ctl/base/print.h"
#include "adminsrv/ctl/mosquitto/link.h"
#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/text/base64.h"

enum {
    CONNECT = 0x10,
    CONNACK = 0x20,
    PUBLISH = 0x30,
    PUBACK = 0x40,
    PUBREC = 0x50,
    PUBREL = 0x62,
    PUBCOMP = 0x70,
    SUBSCRIBE = 0x82,
    PINGREQ = 0xc0,
    PINGRESP = 0xd0,
    DISCONNECT = 0xe0,
};

enum {
    PATIENCE_MS = 15000, /* without a new message or a refresh */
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

static struct bytes take_string(struct bytes *in)
{
    return ctl_mqtt_take(in, ctl_mqtt_take_number(in, 2));
}

static void put_string(struct buf *out, struct bytes text)
{
    uint8_t length[] = { (uint8_t)(text.len >> 8), (uint8_t)text.len };
    buf_append(out, bytes_of(length, sizeof length));
    buf_append(out, text);
}

/* Returns whether the topic is new. */
static bool remember(struct tree *tree, struct ctl_retained message)
{
    bool known = forget(tree, message.topic);
    if (!message.payload.len)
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

static bool read_publish(struct fetch *f, uint8_t header, struct bytes body, struct fault *fault)
{
    struct ctl_retained message = { .qos = (header >> 1) & 3, .topic = take_string(&body) };
    if (message.qos)
        ctl_mqtt_send(f->mqtt, message.qos == 1 ? PUBACK : PUBREC, ctl_mqtt_take(&body, 2));
    message.properties = ctl_mqtt_take(&body, ctl_mqtt_take_length(&body));
    message.payload = body;
    bool retained = header & 1;
    if (retained && bytes_starts_with(message.topic, BYTES("$SYS/")))
        return read_system(f, message, fault);
    if (retained && remember(&f->replay->messages, message)) {
        note_progress(f);
        if (tree_count(&f->replay->messages) % PROGRESS_STEP == 0)
            ctl_warn("%zu retained messages received", tree_count(&f->replay->messages));
    }
    return true;
}

/* What may be in flight does not count against the queue, so the most is asked for. */
static void send_connect(struct fetch *f, const struct ctl_mqtt_peer *peer)
{
    enum { CLEAN_START = 0x02, HAS_PASSWORD = 0x40, HAS_USERNAME = 0x80, KEEP_ALIVE_S = 60 };
    enum { RECEIVE_MAXIMUM = 0x21 };
    uint8_t flags =
        CLEAN_START | (*peer->username ? HAS_USERNAME : 0) | (*peer->password ? HAS_PASSWORD : 0);
    uint8_t fixed[] = { 5, flags, 0, KEEP_ALIVE_S, 3, RECEIVE_MAXIMUM, 0xff, 0xff };
    char id[32];
    (void)snprintf(id, sizeof id, "elxmqttctl%d", (int)uv_os_getpid());
    struct buf body = { 0 };
    put_string(&body, BYTES("MQTT"));
    buf_append(&body, bytes_of(fixed, sizeof fixed));
    put_string(&body, bytes_str(id));
    if (*peer->username)
        put_string(&body, bytes_str(peer->username));
    if (*peer->password)
        put_string(&body, bytes_str(peer->password));
    ctl_mqtt_send(f->mqtt, CONNECT, buf_bytes(&body));
    buf_deinit(&body);
}

/* QoS 2 leaves each message its own, and Retain As Published marks those retained meanwhile. */
static void send_subscribe(struct fetch *f)
{
    struct buf body = { 0 };
    buf_append(&body, BYTES("\0\1\0"));
    put_string(&body, BYTES("$SYS/#"));
    buf_append(&body, BYTES("\x0a"));
    put_string(&body, BYTES("#"));
    buf_append(&body, BYTES("\x0a"));
    ctl_mqtt_send(f->mqtt, SUBSCRIBE, buf_bytes(&body));
    buf_deinit(&body);
}

static bool read_connack(struct fetch *f, struct bytes body, struct fault *fault)
{
    enum { OLD_BAD_VERSION = 1, BAD_PASSWORD = 0x86, NOT_AUTHORIZED = 0x87 };
    unsigned code = ctl_mqtt_take_number(&body, 2) & 0xff;
    if (code == BAD_PASSWORD || code == NOT_AUTHORIZED)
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

static bool read_packet(struct fetch *f, uint8_t header, struct bytes body, struct fault *fault)
{
    if ((header & 0xf0) == PUBLISH)
        return read_publish(f, header, body, fault);
    if (header == CONNACK)
        return read_connack(f, body, fault);
    if (header == PUBREL)
        ctl_mqtt_send(f->mqtt, PUBCOMP, ctl_mqtt_take(&body, 2));
    else if (header == PINGRESP)
        read_pingresp(f);
    return true;
}

static bool step(struct fetch *f, struct fault *fault)
{
    int64_t now_ms = clock_monotonic_ms();
    if (now_ms - f->progress_ms > PATIENCE_MS) {
        f->done = true;
        return f->connected || fault_set(fault, FAULT_UNAVAILABLE, "it does not answer in MQTT");
    }
    if (f->connected && !f->pinging && now_ms - f->ping_ms >= PING_INTERVAL_MS) {
        ctl_mqtt_send(f->mqtt, PINGREQ, BYTES(""));
        f->ping_ms = now_ms;
        f->pinging = true;
        f->quiet = true;
    }
    uint8_t header = 0;
    struct bytes body = { 0 };
    return ctl_mqtt_receive(f->mqtt, &header, &body, fault) && read_packet(f, header, body, fault);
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
        ctl_mqtt_send(f.mqtt, DISCONNECT, BYTES(""));
    ctl_mqtt_close(f.mqtt);
    return going;
}

static void add_user_property(struct json_object *properties, struct bytes *in)
{
    struct json_object *list = jsonx_get(properties, "userProperties");
    if (!list)
        list = jsonx_set(properties, "userProperties", json_object_new_array());
    struct json_object *pair = json_object_new_object();
    jsonx_set_bytes(pair, "name", take_string(in));
    jsonx_set_bytes(pair, "value", take_string(in));
    json_object_array_add(list, pair);
}

/* These are all that a PUBLISH can hold, as neither aliases nor identifiers were asked for. */
static struct json_object *properties_to_json(struct bytes in)
{
    enum {
        FORMAT = 0x01,
        EXPIRY = 0x02,
        CONTENT_TYPE = 0x03,
        RESPONSE_TOPIC = 0x08,
        CORRELATION = 0x09,
        USER = 0x26
    };
    struct json_object *properties = json_object_new_object();
    while (in.len) {
        uint32_t id = ctl_mqtt_take_number(&in, 1);
        if (id == FORMAT) {
            jsonx_set_int(properties, "payloadFormatIndicator", ctl_mqtt_take_number(&in, 1));
        } else if (id == EXPIRY) {
            jsonx_set_int(properties, "messageExpiryInterval", ctl_mqtt_take_number(&in, 4));
        } else if (id == CONTENT_TYPE || id == RESPONSE_TOPIC) {
            jsonx_set_bytes(properties, id == CONTENT_TYPE ? "contentType" : "responseTopic",
                            take_string(&in));
        } else if (id == CORRELATION) {
            char *data = base64_encode(take_string(&in));
            jsonx_set_text(properties, "correlationData", data);
            free(data);
        } else if (id == USER) {
            add_user_property(properties, &in);
        } else {
            break;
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
