#include "brokerd/presence/presence.h"

#include <stdlib.h>
#include <uv.h>

#include "brokerd/core/core.h"
#include "brokerd/core/messages.h"
#include "common/base/mem.h"
#include "common/mqtt/mqtt.h"
#include "common/text/jsonx.h"

/* Encoded, an id may be three times as long as a topic can be. The payload has all of it. */
enum { MAX_ID_BYTES = 16 << 10 };

struct notice {
    struct list_node node;
    size_t topic_len;
    size_t payload_len;
    uint8_t data[];
};

struct bk_presence {
    struct bk_core *core;
    struct bk_task task;
    struct list due;
    struct buf topic; /* the last one; all begin with the same prefix_len bytes */
    size_t prefix_len;
};

static void append_level(struct buf *topic, struct bytes text)
{
    for (size_t i = 0; i < text.len; i++) {
        uint8_t byte = text.ptr[i];
        bool begins_character = (byte & 0xC0) != 0x80;
        if (i >= MAX_ID_BYTES && begins_character)
            return;
        if (byte == '/' || byte == '+' || byte == '#' || byte == '%')
            buf_printf(topic, "%%%02X", byte);
        else
            *BUF_PUSH(topic, uint8_t) = byte;
    }
}

/* Where EMQX has a word for the same thing, programs will be looking for that one. */
static const char *reason_text(enum reason why)
{
    switch (why) {
    case REASON_CLIENT_DISCONNECTED:
        return "normal";
    case REASON_CONNECTION_CLOSED:
        return "tcp_closed";
    case REASON_TAKEN_OVER:
        return "takenover";
    default:
        return reason_name(why);
    }
}

static struct json_object *describe(const struct bk_core *core,
                                    const struct bk_presence_change *change, uint16_t local_port)
{
    char ip[ADDRESS_TEXT_MAX];
    int64_t utc_ms = bk_core_utc_ms(core);
    struct json_object *json = json_object_new_object();
    jsonx_set_bytes(json, "clientid", change->client_id);
    jsonx_set(json, "username", change->username.len ? jsonx_new_bytes(change->username) : NULL);
    jsonx_set_text(json, "ipaddress", address_format_ip(change->peer, ip));
    jsonx_set_int(json, "sockport", local_port);
    jsonx_set_text(json, "protocol", "mqtt");
    jsonx_set_text(json, "proto_name", change->version == MQTT_V31 ? "MQIsdp" : "MQTT");
    jsonx_set_int(json, "proto_ver", change->version);
    jsonx_set_int(json, "connected_at", utc_ms - (bk_core_now_ms(core) - change->connected_ms));
    jsonx_set_int(json, "ts", utc_ms);
    if (change->left == REASON_NONE) {
        jsonx_set_int(json, "keepalive", change->keep_alive_s);
        jsonx_set_bool(json, "clean_start", change->clean_start);
        jsonx_set_int(json, "expiry_interval", change->expiry_s);
    } else {
        jsonx_set_text(json, "reason", reason_text(change->left));
        jsonx_set_int(json, "disconnected_at", utc_ms);
    }
    return json;
}

static void publish_due(struct bk_task *task)
{
    struct bk_presence *presence = CONTAINER_OF(task, struct bk_presence, task);
    for (struct list_node *node; (node = list_shift(&presence->due));) {
        struct notice *notice = CONTAINER_OF(node, struct notice, node);
        bk_core_publish_notice(presence->core, bytes_of(notice->data, notice->topic_len),
                               bytes_of(notice->data + notice->topic_len, notice->payload_len));
        free(notice);
    }
}

void bk_presence_changed(struct bk_presence *presence, const struct bk_presence_change *change,
                         uint16_t local_port)
{
    struct buf *topic = &presence->topic;
    topic->len = presence->prefix_len;
    append_level(topic, change->client_id);
    buf_append(topic, change->left == REASON_NONE ? BYTES("/connected") : BYTES("/disconnected"));
    if (!bk_core_has_reader(presence->core, buf_bytes(topic)))
        return;

    struct json_object *json = describe(presence->core, change, local_port);
    struct bytes payload = jsonx_print(json);
    struct notice *notice = mem_alloc(sizeof *notice + topic->len + payload.len);
    *notice = (struct notice){ .topic_len = topic->len, .payload_len = payload.len };
    bytes_put(bytes_put(notice->data, buf_bytes(topic)), payload);
    json_object_put(json);
    list_append(&presence->due, &notice->node);
    bk_core_defer(presence->core, &presence->task, bk_core_now_ms(presence->core));
}

struct bk_presence *bk_presence_new(struct bk_core *core, const char *node)
{
    char host[UV_MAXHOSTNAMESIZE] = "";
    if (node)
        bytes_copy_text(host, sizeof host, bytes_str(node));
    else
        uv_os_gethostname(host, &(size_t){ sizeof host });
    struct bk_presence *presence = mem_zalloc(sizeof *presence);
    presence->core = core;
    presence->task.run = publish_due;
    buf_append(&presence->topic, BYTES("$SYS/brokers/"));
    append_level(&presence->topic,
                 *host && bytes_is_text(bytes_str(host)) ? bytes_str(host) : BYTES("localhost"));
    buf_append(&presence->topic, BYTES("/clients/"));
    presence->prefix_len = presence->topic.len;
    return presence;
}

void bk_presence_free(struct bk_presence *presence)
{
    bk_core_cancel(presence->core, &presence->task);
    publish_due(&presence->task);
    buf_deinit(&presence->topic);
    free(presence);
}
