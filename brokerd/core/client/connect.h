/* CONNECT, the login that follows it, and DISCONNECT. */
#pragma once

#include "brokerd/core/client/client.h"

void bk_connect_handle(struct bk_clients *clients, struct bk_client *client,
                       const struct mqtt_frame *frame);
/* Refuses after all a client whose CONNACK has been cut from its outbox: the store has failed. */
void bk_connect_take_back(struct bk_clients *clients, struct bk_client *client);
void bk_connect_disconnect(struct bk_clients *clients, struct bk_client *client,
                           const struct mqtt_frame *frame);

/* Asks who a client with a handshake and a connection is, and goes on to admit it. */
void bk_connect_log_in(struct bk_clients *clients, struct bk_client *client);

/* It has been admitted: its other packets are handled from now on. */
void bk_connect_finish(struct bk_clients *clients, struct bk_client *client);
