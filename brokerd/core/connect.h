/* CONNECT, the login that follows it, and DISCONNECT. */
#pragma once

#include "brokerd/core/client.h"

void bk_connect_handle(struct bk_core *core, struct bk_client *client,
                       const struct mqtt_frame *frame);
/* The id of its certificate, while it logs in. */
struct bytes bk_connect_certificate(const struct bk_client *client);
/* The part of bk_client_close() for a client that has not been let in. */
void bk_connect_refuse(struct bk_core *core, struct bk_client *client, enum reason why,
                       enum mqtt_code code, const char *detail);
/* Refuses after all a client whose CONNACK has been cut from its output: the store has failed. */
void bk_connect_take_back(struct bk_core *core, struct bk_client *client);

void bk_disconnect_handle(struct bk_core *core, struct bk_client *client,
                          const struct mqtt_frame *frame);
