#include "brokerd/core/output.h"

#include "brokerd/core/buffers.h"
#include "brokerd/core/persist.h"
#include "brokerd/core/subscribe.h"

enum {
    HIGH_WATER = 64 << 10,
    /* Messages stop at the high-water mark, so only unread replies can get this far. */
    OVERFLOW_BYTES = 1 << 20,
    SHARE_FROM = 2 << 10,
    MAX_PARTS = 64,
};

struct bk_pending *bk_output_new_pending(struct bk_core *core, struct bk_client *client)
{
    client->pending = bk_pool_take(&core->pool, sizeof *client->pending);
    *client->pending = (struct bk_pending){ .client = client };
    return client->pending;
}

void bk_output_free_pending(struct bk_core *core, struct bk_client *client)
{
    struct bk_pending *pending = client->pending;
    if (!pending)
        return;
    if (list_linked(&pending->in_dirty))
        list_remove(&core->dirty, &pending->in_dirty);
    if (list_linked(&pending->in_holding))
        list_remove(&core->holding, &pending->in_holding);
    if (pending->by_size.place)
        bk_buffers_forget(core, pending);
    if (pending->request)
        bk_subscribe_abandon(pending);
    bk_outbox_clear(core, &pending->out);
    buf_deinit(&pending->stash);
    bk_pool_give(&core->pool, pending, sizeof *pending);
    client->pending = NULL;
}

void bk_output_await_store(struct bk_core *core, struct bk_client *client)
{
    struct bk_pending *pending = bk_output_touch(core, client);
    bk_persist_await(core, bk_persist_mark(core));
    if (!list_linked(&pending->in_holding))
        list_append(&core->holding, &pending->in_holding);
}

void bk_output_hold(struct bk_core *core, struct bk_client *client)
{
    uint64_t mark = bk_persist_mark(core);
    if (bk_persist_committed(core, mark))
        return;
    bk_output_await_store(core, client);
    bk_outbox_gate(core, &client->pending->out, mark);
}

static uint8_t *begin_packet(struct bk_core *core, struct bk_client *client, size_t size)
{
    core->stats.sent.packets++;
    return bk_outbox_reserve(core, &bk_output_touch(core, client)->out, size);
}

static void end_packet(struct bk_client *client, uint8_t *end)
{
    bk_outbox_commit(&client->pending->out, end);
}

/* A gate stays shut for as long as the store fails, which may be longer than any keep-alive. */
static bool ping_overtakes(struct bk_core *core, struct bk_client *client, struct bytes packet)
{
    unsigned type = packet.ptr[0] >> 4;
    if (!bk_persist_failing(core) || (type != MQTT_PINGREQ && type != MQTT_PINGRESP) ||
        !bk_outbox_overtake(core, &bk_output_touch(core, client)->out, packet))
        return false;
    core->stats.sent.packets++;
    return true;
}

void bk_output_packet(struct bk_core *core, struct bk_client *client)
{
    struct bytes packet = buf_bytes(&core->packet);
    bool fits = packet.len <= client->max_packet_size; /* MQTT-3.1.2-24 */
    if (fits && !ping_overtakes(core, client, packet))
        end_packet(client, bytes_put(begin_packet(core, client, packet.len), packet));
    core->packet.len = 0;
}

void bk_output_ack(struct bk_core *core, struct bk_client *client, enum mqtt_type type,
                   uint16_t packet_id, enum mqtt_code code)
{
    uint8_t *room = begin_packet(core, client, MQTT_MAX_ACK);
    /* A PUBACK that waits for the disk keeps room for a refusal. One of our bridges would lose
     * the message to that, so it is disconnected instead, and sends it again. */
    bool refusable = type == MQTT_PUBACK && list_linked(&client->pending->in_holding) &&
                     !bk_client_is_bridge(client);
    bool with_code = client->version == MQTT_V5 && (code != MQTT_SUCCESS || refusable);
    end_packet(client, mqtt_write_ack(room, type, packet_id, with_code, code));
}

static bool is_high(const struct bk_client *client)
{
    return client->pending && client->pending->out.pending_bytes >= HIGH_WATER;
}

void bk_output_publish(struct bk_core *core, struct bk_client *client, struct bk_content *content,
                       const struct mqtt_publish *packet, struct bytes extra, size_t size)
{
    struct bytes properties = client->version == MQTT_V5 ? content->properties : BYTES("");
    size_t tail = properties.len + content->payload.len;
    bool share = tail >= SHARE_FROM;
    uint8_t *end = begin_packet(core, client, share ? size - tail : size);
    end = mqtt_write_publish_head(end, client->version, packet, extra);
    if (!share)
        end = bytes_put(bytes_put(end, properties), content->payload);
    end_packet(client, end);
    if (share)
        bk_outbox_share(core, &client->pending->out, content, tail);
    client->messages_sent++;
    core->stats.sent.messages++;
    core->stats.sent.payload_bytes += content->payload.len;
    /* This much is worth a system call of its own, while it is still in the cache. */
    if (is_high(client))
        bk_output_write(core, client);
}

void bk_output_write(struct bk_core *core, struct bk_client *client)
{
    struct bk_outbox *out = &client->pending->out;
    if (!client->conn)
        bk_outbox_clear(core, out);
    while (out->first && !client->blocked) {
        struct bytes parts[MAX_PARTS];
        size_t count = bk_outbox_peek(core, out, parts, MAX_PARTS);
        size_t offered = 0;
        for (size_t i = 0; i < count; i++)
            offered += parts[i].len;
        size_t taken = count ? core->io.write(client->conn, parts, count) : 0;
        bk_outbox_consume(core, out, taken);
        core->stats.sent.bytes += taken;
        client->blocked = taken < offered;
        if (count < MAX_PARTS)
            break;
    }
}

bool bk_output_has_room(struct bk_core *core, struct bk_client *client)
{
    if (is_high(client))
        bk_output_write(core, client);
    return client->conn && !client->blocked && !is_high(client);
}

bool bk_output_overflows(const struct bk_client *client)
{
    return client->pending && client->pending->out.segment_bytes > OVERFLOW_BYTES;
}
