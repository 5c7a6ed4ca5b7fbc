/* What happens to clients besides their packets: the end of a turn, timers, and the store's
 * progress. */
#pragma once

#include "brokerd/core/client/client.h"

void bk_turn_init(struct bk_clients *clients, struct bk_router *router);
/* Frees the clients that are left, all of which have closed. */
void bk_turn_deinit(struct bk_clients *clients);

/* Handles, pumps and writes for every client that has been touched, and closes those that hold most
 * until the limits on buffers hold. Clients that are touched meanwhile get the next turn. */
void bk_turn_end(struct bk_clients *clients);
/* Runs the first client's timer if it is due. */
bool bk_turn_run_timer(struct bk_clients *clients);
void bk_turn_store_progressed(struct bk_clients *clients);
