#include "tests/bench/src/client.h"

#include <inttypes.h>

#include "common/mqtt/decode.h"
#include "common/mqtt/encode.h"

enum {
    SESSION_EXPIRY_S = 86400,
    BACKLOG_MAX = 1 << 20,
    RETURN_UNAVAILABLE = 3,
};

static uint8_t version_of(const struct client *client)
{
    return (uint8_t)client->run->options->mqtt;
}

static struct buf *output(struct client *client)
{
    if (!list_linked(&client->unflushed))
        list_append(&client->run->unflushed, &client->unflushed);
    return &client->out;
}

void client_flush(struct client *client)
{
    list_remove(&client->run->unflushed, &client->unflushed);
    link_send(client->link, buf_bytes(&client->out));
    client->out.len = 0;
}

static void schedule_ping(struct client *client)
{
    struct run *run = client->run;
    client->ping_due_ms = uv_now(&run->loop) + (uint64_t)run->options->keep_alive_s * 1000;
    list_append(&run->pinging, &client->pinging);
}

static void stop_pinging(struct client *client)
{
    if (list_linked(&client->pinging))
        list_remove(&client->run->pinging, &client->pinging);
}

void client_ping_due(struct run *run)
{
    while (run->pinging.first) {
        struct client *client = CONTAINER_OF(run->pinging.first, struct client, pinging);
        if (client->ping_due_ms > uv_now(&run->loop))
            return;
        mqtt_encode_bare(output(client), MQTT_PINGREQ, 0);
        stop_pinging(client);
        schedule_ping(client);
    }
}

static void go_offline(struct client *client)
{
    stop_pinging(client);
    if (client->link)
        link_close(client->link);
    if (list_linked(&client->unflushed))
        list_remove(&client->run->unflushed, &client->unflushed);
    client->link = NULL;
    client->state = CLIENT_OFFLINE;
}

void client_drop(struct client *client)
{
    go_offline(client);
    buf_deinit(&client->in);
    buf_deinit(&client->out);
}

static void fail(struct client *client, const char *what, unsigned code)
{
    run_fail(client->run, "%s: %s (code 0x%02x)", client->endpoint->url, what, code);
}

static uint16_t next_id(struct client *client)
{
    client->last_id = (uint16_t)(client->last_id % UINT16_MAX + 1);
    return client->last_id;
}

static void send_ack(struct client *client, enum mqtt_type type, uint16_t packet_id)
{
    struct buf *out = output(client);
    uint8_t *end = mqtt_write_ack(buf_reserve(out, MQTT_MAX_ACK), type, packet_id, false, 0);
    out->len = (size_t)(end - out->ptr);
}

static bool decoded(struct client *client, struct mqtt_status status)
{
    if (status.code)
        fail(client, "the broker sent a malformed packet", status.code);
    return !status.code;
}

static void on_connack(struct client *client, const struct mqtt_frame *frame)
{
    struct mqtt_connack connack;
    if (!decoded(client, mqtt_decode_connack(frame, version_of(client), &connack)))
        return;
    if (connack.code == RETURN_UNAVAILABLE || connack.code == MQTT_SERVER_UNAVAILABLE ||
        connack.code == MQTT_SERVER_BUSY) {
        go_offline(client);
        client->moved(client, CLIENT_CONNECTING, "the broker is busy or unavailable");
    } else if (connack.code) {
        fail(client, "the broker refused the login", connack.code);
    } else {
        client->receive_maximum =
            mqtt_number(&connack.properties, MQTT_PROP_RECEIVE_MAXIMUM, UINT16_MAX);
        client->state = CLIENT_ONLINE;
        client->moved(client, CLIENT_CONNECTING, NULL);
        schedule_ping(client);
        if (client->handler->connected)
            client->handler->connected(client);
    }
}

static void on_suback(struct client *client, const struct mqtt_frame *frame)
{
    struct mqtt_list suback;
    if (!decoded(client, mqtt_decode_list(frame, version_of(client), &suback)))
        return;
    for (size_t i = 0; i < suback.items.len; i++)
        if (suback.items.ptr[i] != client->run->options->qos)
            fail(client, "the broker refused a subscription, or its QoS", suback.items.ptr[i]);
    client->unanswered--;
}

static void on_publish(struct client *client, const struct mqtt_frame *frame, uint64_t now_ns)
{
    struct mqtt_publish message;
    if (!decoded(client, mqtt_decode_publish(frame, version_of(client), &message)))
        return;
    if (message.qos)
        send_ack(client, message.qos == 1 ? MQTT_PUBACK : MQTT_PUBREC, message.packet_id);
    if (client->handler->message)
        client->handler->message(client, &message, now_ns);
}

static void on_ack(struct client *client, const struct mqtt_frame *frame)
{
    struct mqtt_ack ack;
    if (!decoded(client, mqtt_decode_ack(frame, version_of(client), &ack)))
        return;
    if (frame->type == MQTT_DISCONNECT) {
        fail(client, "the broker disconnected a client", ack.code);
    } else if (ack.code >= MQTT_UNSPECIFIED_ERROR) {
        fail(client, "the broker refused a publish", ack.code);
    } else if (frame->type == MQTT_PUBREC || frame->type == MQTT_PUBREL) {
        send_ack(client, frame->type == MQTT_PUBREC ? MQTT_PUBREL : MQTT_PUBCOMP, ack.packet_id);
    } else if (!client->unacknowledged) {
        fail(client, "the broker acknowledged a publish twice", ack.code);
    } else {
        client->unacknowledged--;
        if (client->handler->acknowledged)
            client->handler->acknowledged(client);
    }
}

static void on_packet(struct client *client, const struct mqtt_frame *frame, uint64_t now_ns)
{
    enum mqtt_type type = frame->type;
    if (client->state == CLIENT_CONNECTING && type == MQTT_CONNACK)
        on_connack(client, frame);
    else if (client->state == CLIENT_CONNECTING)
        fail(client, "the answer to CONNECT is not a CONNACK", type);
    else if (type == MQTT_PUBLISH)
        on_publish(client, frame, now_ns);
    else if (type == MQTT_SUBACK && client->unanswered)
        on_suback(client, frame);
    else if ((type >= MQTT_PUBACK && type <= MQTT_PUBCOMP) || type == MQTT_DISCONNECT)
        on_ack(client, frame);
    else if (type != MQTT_PINGRESP)
        fail(client, "the broker sent an unexpected packet", type);
}

static void on_received(void *context, struct bytes data)
{
    struct client *client = context;
    bool buffered = client->in.len > 0;
    if (buffered) {
        buf_append(&client->in, data);
        data = buf_bytes(&client->in);
    }
    uint64_t now_ns = uv_hrtime();
    struct mqtt_frame frame;
    enum mqtt_framing framing = MQTT_FRAME_PARTIAL;
    while ((client->state == CLIENT_ONLINE || client->state == CLIENT_CONNECTING) &&
           (framing = mqtt_frame(data, &frame)) == MQTT_FRAME_WHOLE) {
        on_packet(client, &frame, now_ns);
        data = bytes_skip(data, frame.size);
    }
    if (framing == MQTT_FRAME_MALFORMED)
        fail(client, "the broker sent a malformed length", MQTT_MALFORMED_PACKET);
    if (buffered)
        buf_consume(&client->in, client->in.len - data.len);
    else if (data.len)
        buf_append(&client->in, data);
}

static void on_opened(void *context)
{
    struct client *client = context;
    const struct options *options = client->run->options;
    const struct logins *logins = &client->run->logins;
    struct buf id = { 0 };
    struct buf will_topic = { 0 };
    struct buf properties = { 0 };
    buf_printf(&id, "b%08" PRIx32 "n%" PRIu32, client->run->tag, client->number);
    if (client->persistent)
        mqtt_add_number(&properties, MQTT_PROP_SESSION_EXPIRY, SESSION_EXPIRY_S);
    struct mqtt_connect connect = { .version = version_of(client),
                                    .clean_start = !client->persistent,
                                    .keep_alive_s = (uint16_t)options->keep_alive_s,
                                    .properties.encoded = buf_bytes(&properties),
                                    .client_id = buf_bytes(&id) };
    if (logins->count) {
        const struct login *login = &logins->items[client->number % logins->count];
        connect.has_username = true;
        connect.username = login->username;
        connect.has_password = login->password.len > 0;
        connect.password = login->password;
    }
    if (options->will) {
        buf_printf(&will_topic, "%s/will/%" PRIu32, options->prefix, client->number);
        connect.has_will = true;
        connect.will = (struct mqtt_publish){ .topic = buf_bytes(&will_topic),
                                              .payload = BYTES("offline"),
                                              .qos = (uint8_t)options->qos };
    }
    mqtt_encode_connect(output(client), &connect);
    /* A turn that is full of TLS handshakes takes long, and the broker's clock is running. */
    client_flush(client);
    buf_deinit(&will_topic);
    buf_deinit(&id);
    buf_deinit(&properties);
}

static void on_ended(void *context, const char *why, bool by_peer)
{
    struct client *client = context;
    enum client_state from = client->state;
    client->link = NULL;
    go_offline(client);
    if (from == CLIENT_ONLINE || (from == CLIENT_CONNECTING && !by_peer))
        run_fail(client->run, "%s: %s", client->endpoint->url, why);
    else
        client->moved(client, from, why);
}

void client_connect(struct client *client, bool persistent)
{
    static const struct link_handler handler = { on_opened, on_received, on_ended };
    int error;
    client->in.len = client->out.len = 0;
    client->persistent = persistent;
    client->state = CLIENT_CONNECTING;
    client->link =
        link_open(&client->run->loop, client->endpoint, client->number, &handler, client, &error);
    if (!client->link)
        on_ended(client, uv_strerror(error), false);
}

void client_leave(struct client *client)
{
    mqtt_encode_bare(output(client), MQTT_DISCONNECT, 0);
    client->state = CLIENT_LEAVING;
    stop_pinging(client);
}

void client_subscribe(struct client *client, struct bytes filters)
{
    struct mqtt_list subscribe = { .packet_id = next_id(client), .items = filters };
    mqtt_encode_list(output(client), MQTT_SUBSCRIBE, version_of(client), &subscribe);
    client->unanswered++;
}

bool client_can_publish(const struct client *client)
{
    return client->state == CLIENT_ONLINE && client->unacknowledged < client->receive_maximum &&
           client->out.len + link_backlog(client->link) < BACKLOG_MAX;
}

uint8_t *client_publish(struct client *client, struct mqtt_publish *message)
{
    if (message->qos) {
        message->packet_id = next_id(client);
        client->unacknowledged++;
    }
    message->properties.encoded = buf_bytes(&client->run->properties);
    struct buf *out = output(client);
    mqtt_encode_publish(out, version_of(client), message);
    return out->ptr + out->len - message->payload.len;
}
