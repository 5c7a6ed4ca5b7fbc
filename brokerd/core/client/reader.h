/* Cutting a client's bytes into packets and handing each to its handler. Packets are parsed where
 * they were read; only a partial one, or those that must wait, are copied to the client's stash. */
#pragma once

#include "brokerd/core/client/client.h"

void bk_reader_received(struct bk_clients *clients, struct bk_client *client, struct bytes data);
/* Goes on with what a client under BK_STALL_TURN was doing. Needs client->pending. */
void bk_reader_take_turn(struct bk_clients *clients, struct bk_client *client);
/* Handles what waits in the stash, as far as stalls allow. */
void bk_reader_resume(struct bk_clients *clients, struct bk_client *client);
