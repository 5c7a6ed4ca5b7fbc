/* PUBLISH and PUBREL from a client. */
#pragma once

#include "brokerd/core/client.h"

void bk_inbound_publish(struct bk_core *core, struct bk_client *client,
                        const struct mqtt_frame *frame);
void bk_inbound_release(struct bk_core *core, struct bk_client *client,
                        const struct mqtt_frame *frame);
/* Needs client->extra. */
void bk_inbound_forget_aliases(struct bk_core *core, struct bk_client *client);
