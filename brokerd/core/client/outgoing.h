/* The client as a receiver: sending it messages, and the QoS exchanges that follow. */
#pragma once

#include "brokerd/core/client/client.h"

/* Sets clients->types. */
void bk_outgoing_init(struct bk_clients *clients);
/* Sends an open client what waits for it. True if that stopped only to give others their turn. */
bool bk_outgoing_pump(struct bk_clients *clients, struct bk_client *client);
/* Whether the packet would be within the client's Maximum Packet Size. */
bool bk_outgoing_fits(struct bk_clients *clients, const struct bk_client *client,
                      const struct bk_content *content, const struct bk_delivery_options *options);
/* PUBACK, PUBREC or PUBCOMP. */
void bk_outgoing_acknowledged(struct bk_clients *clients, struct bk_client *client,
                              const struct mqtt_frame *frame);
