/* Queuing packets for a client, and writing them: once at the end of the turn, or sooner when much
 * has piled up. */
#pragma once

#include "brokerd/core/client/client.h"

/* Has it looked at when the store next makes progress. */
void bk_writer_await_store(struct bk_clients *clients, struct bk_client *client);
/* Makes what is queued from now on wait until all changes so far are committed. */
void bk_writer_gate(struct bk_clients *clients, struct bk_client *client);

/* Queues an encoded packet, unless it is too large for the client, and frees it. */
void bk_writer_packet(struct bk_clients *clients, struct bk_client *client, struct buf *packet);
/* code is left out below 5.0. */
void bk_writer_ack(struct bk_clients *clients, struct bk_client *client, enum mqtt_type type,
                   uint16_t packet_id, enum mqtt_code code);

/* Needs client->pending. */
void bk_writer_write(struct bk_clients *clients, struct bk_client *client);

static inline bool bk_writer_high(const struct bk_client *client)
{
    return client->pending && bk_outbox_high(&client->pending->out);
}

static inline bool bk_writer_overflows(const struct bk_client *client)
{
    return client->pending && bk_outbox_overflows(&client->pending->out);
}
