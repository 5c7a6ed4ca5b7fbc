/* The total of what connections hold: packets that have arrived in part or wait their turn, and
 * output that is unsent. Past the limit the largest holder is closed. Connections that have not
 * logged in have a total of their own, so they cannot push out those that have. */
#pragma once

#include "brokerd/core/client.h"

/* These two need client->pending. A client that holds little is left out of the total. */
void bk_buffers_count(struct bk_core *core, struct bk_client *client);
void bk_buffers_forget(struct bk_core *core, struct bk_pending *pending);

/* Closes and frees clients until both totals hold. Only between turns. */
void bk_buffers_enforce(struct bk_core *core);
