#include "brokerd/core/client/writer.h"

#include "brokerd/core/base/storage.h"

void bk_writer_await_store(struct bk_clients *clients, struct bk_client *client)
{
    struct bk_pending *pending = bk_client_touch(clients, client);
    bk_storage_await(clients->base, bk_storage_mark(clients->base));
    if (!list_linked(&pending->in_awaiting_store))
        list_append(&clients->awaiting_store, &pending->in_awaiting_store);
}

void bk_writer_gate(struct bk_clients *clients, struct bk_client *client)
{
    if (bk_outbox_gate(clients->accounts, &bk_client_touch(clients, client)->out))
        bk_writer_await_store(clients, client);
}

void bk_writer_packet(struct bk_clients *clients, struct bk_client *client, struct buf *packet)
{
    if (packet->len <= client->max_packet_size) /* MQTT-3.1.2-24 */
        bk_outbox_packet(clients->accounts, &bk_client_touch(clients, client)->out,
                         buf_bytes(packet));
    buf_deinit(packet);
}

void bk_writer_ack(struct bk_clients *clients, struct bk_client *client, enum mqtt_type type,
                   uint16_t packet_id, enum mqtt_code code)
{
    struct bk_outbox *out = &bk_client_touch(clients, client)->out;
    /* One of our brokers would lose the message to a refusal. If the store fails it is disconnected
     * instead, and sends the message again. */
    if (type == MQTT_PUBACK && client->version == MQTT_V5 && !bk_client_broker_id(client))
        bk_outbox_refusable_puback(clients->accounts, out, packet_id, code);
    else
        bk_outbox_ack(clients->accounts, out, type, packet_id,
                      client->version == MQTT_V5 ? code : MQTT_SUCCESS);
}

void bk_writer_write(struct bk_clients *clients, struct bk_client *client)
{
    struct bk_outbox *out = &client->pending->out;
    if (!client->conn)
        bk_outbox_clear(clients->accounts, out);
    else if (!client->blocked)
        client->blocked = !bk_outbox_write(clients->accounts, out, client->conn);
}
