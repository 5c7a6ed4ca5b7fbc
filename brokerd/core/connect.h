/* CONNECT, the login that follows it, and DISCONNECT. */
#pragma once

#include "brokerd/core/client.h"

void bk_connect_handle(struct bk_core *core, struct bk_client *client,
                       const struct mqtt_frame *frame);
/* The part of bk_client_close() for a client that has not been let in. */
void bk_connect_refuse(struct bk_core *core, struct bk_client *client, enum reason why,
                       enum mqtt_code code, const char *detail);
void bk_disconnect_handle(struct bk_core *core, struct bk_client *client,
                          const struct mqtt_frame *frame);
