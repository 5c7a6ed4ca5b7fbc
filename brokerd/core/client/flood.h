/* Flood control. It never drops or disconnects: the packet waits, nothing more is read meanwhile,
 * and TCP slows the sender. */
#pragma once

#include "brokerd/core/client/client.h"

bool bk_flood_charge(struct bk_clients *clients, struct bk_client *client,
                     const struct mqtt_frame *frame);
/* The rates have changed: fills every bucket again. */
void bk_flood_reset(struct bk_clients *clients);

/* Charges the packet to the client, or stalls the client until it can pay. */
static inline bool bk_flood_admits(struct bk_clients *clients, struct bk_client *client,
                                   const struct mqtt_frame *frame)
{
    return !(clients->base->settings.messages_per_second ||
             clients->base->settings.bytes_per_second) ||
           bk_flood_charge(clients, client, frame);
}
