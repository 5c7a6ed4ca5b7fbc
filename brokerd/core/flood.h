/* Flood control. It never drops or disconnects: the packet waits, nothing more is read meanwhile,
 * and TCP slows the sender. */
#pragma once

#include "brokerd/core/client.h"

bool bk_flood_charge(struct bk_core *core, struct bk_client *client,
                     const struct mqtt_frame *frame);
/* The rates have changed: forgets every debt run up under the old ones. */
void bk_flood_reset(struct bk_core *core);

/* Charges the packet to the client, or stalls the client until it can pay. */
static inline bool bk_flood_admits(struct bk_core *core, struct bk_client *client,
                                   const struct mqtt_frame *frame)
{
    return !(core->settings.messages_per_second || core->settings.bytes_per_second) ||
           bk_flood_charge(core, client, frame);
}
