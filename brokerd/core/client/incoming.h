/* PUBLISH and PUBREL from a client. */
#pragma once

#include "brokerd/core/client/client.h"

void bk_incoming_publish(struct bk_clients *clients, struct bk_client *client,
                         const struct mqtt_frame *frame);
void bk_incoming_release(struct bk_clients *clients, struct bk_client *client,
                         const struct mqtt_frame *frame);
