#include "brokerd/core/output.h"

#include "brokerd/core/persist.h"

enum {
    HIGH_WATER = 128 << 10,
    /* Messages stop at the high-water mark, so only unread replies can get this far. */
    OVERFLOW_BYTES = 1 << 20,
    SHARE_FROM = 2 << 10,
    MAX_PARTS = 64,
};

void bk_output_hold(struct bk_core *core, struct bk_client *client)
{
    uint64_t mark = bk_persist_mark(core);
    if (bk_persist_committed(core, mark))
        return;
    bk_outbox_gate(core, &client->out, mark);
    bk_output_await_store(core, client);
}

static void queued(struct bk_core *core, struct bk_client *client, uint8_t *end)
{
    bk_outbox_commit(&client->out, end);
    core->stats.sent.packets++;
    bk_output_touch(core, client);
}

void bk_output_packet(struct bk_core *core, struct bk_client *client)
{
    struct bytes packet = buf_bytes(&core->packet);
    if (packet.len <= client->max_packet_size) /* MQTT-3.1.2-24 */
        queued(core, client, bytes_put(bk_outbox_reserve(core, &client->out, packet.len), packet));
    core->packet.len = 0;
}

void bk_output_ack(struct bk_core *core, struct bk_client *client, enum mqtt_type type,
                   uint16_t packet_id, enum mqtt_code code)
{
    /* A PUBACK that waits for the disk keeps room for a refusal. One of our bridges would lose
     * the message to that, so it is disconnected instead, and sends it again. */
    bool refusable =
        type == MQTT_PUBACK && list_linked(&client->in_holding) && !bk_client_is_bridge(client);
    bool with_code = client->version == MQTT_V5 && (code != MQTT_SUCCESS || refusable);
    uint8_t *room = bk_outbox_reserve(core, &client->out, MQTT_MAX_ACK);
    queued(core, client, mqtt_write_ack(room, type, packet_id, with_code, code));
}

void bk_output_publish(struct bk_core *core, struct bk_client *client, struct bk_content *content,
                       const struct mqtt_publish *packet, struct bytes extra, size_t size)
{
    struct bytes properties = client->version == MQTT_V5 ? content->properties : BYTES("");
    size_t tail = properties.len + content->payload.len;
    bool share = tail >= SHARE_FROM;
    uint8_t *end = bk_outbox_reserve(core, &client->out, share ? size - tail : size);
    end = mqtt_write_publish_head(end, client->version, packet, extra);
    if (!share)
        end = bytes_put(bytes_put(end, properties), content->payload);
    queued(core, client, end);
    if (share)
        bk_outbox_share(core, &client->out, content, tail);
    client->messages_sent++;
    core->stats.sent.messages++;
    core->stats.sent.payload_bytes += content->payload.len;
}

void bk_output_write(struct bk_core *core, struct bk_client *client)
{
    if (!client->conn)
        bk_outbox_clear(core, &client->out);
    while (client->out.first && !client->blocked) {
        struct bytes parts[MAX_PARTS];
        size_t count = bk_outbox_peek(core, &client->out, parts, MAX_PARTS);
        size_t offered = 0;
        for (size_t i = 0; i < count; i++)
            offered += parts[i].len;
        size_t taken = count ? core->io.write(client->conn, parts, count) : 0;
        bk_outbox_consume(core, &client->out, taken);
        core->stats.sent.bytes += taken;
        client->blocked = taken < offered;
        if (count < MAX_PARTS)
            break;
    }
}

bool bk_output_has_room(struct bk_core *core, struct bk_client *client)
{
    if (client->out.pending_bytes >= HIGH_WATER)
        bk_output_write(core, client);
    return client->conn && !client->blocked && client->out.pending_bytes < HIGH_WATER;
}

bool bk_output_overflows(const struct bk_client *client)
{
    return client->out.segment_bytes > OVERFLOW_BYTES;
}
