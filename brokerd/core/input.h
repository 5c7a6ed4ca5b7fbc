/* Cutting a client's bytes into packets and handing each to its handler. Packets are parsed where
 * they were read; only a partial one, or those that must wait, are copied to the client's stash. */
#pragma once

#include "brokerd/core/client.h"

/* Lifts a stall, and has the packets that waited handled at the end of the turn. */
void bk_input_unstall(struct bk_core *core, struct bk_client *client, enum bk_stall stall);
/* Goes on with what a client under BK_STALL_TURN was doing. Needs client->pending. */
void bk_input_take_turn(struct bk_core *core, struct bk_client *client);
/* Handles what waits in the stash, as far as stalls allow. */
void bk_input_resume(struct bk_core *core, struct bk_client *client);
