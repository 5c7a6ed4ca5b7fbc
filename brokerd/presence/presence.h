/* Publishes the coming and going of clients, with EMQX's topics and JSON:
 *
 *     $SYS/brokers/NODE/clients/ID/connected
 *     $SYS/brokers/NODE/clients/ID/disconnected
 *
 * It keeps nothing for a connection; the list of devices is adminsrv's. Event-loop thread only. */
#pragma once

#include "brokerd/core/api/presence.h"

struct bk_core;
struct bk_presence;

/* The topics name the node of a cluster, or with NULL the machine. */
struct bk_presence *bk_presence_new(struct bk_core *core, const char *node);
/* Publishes what is still due, so the core must have stopped and the store must still be open. */
void bk_presence_free(struct bk_presence *presence);

/* The core is in the middle of something, so the message goes out at the end of the turn. */
void bk_presence_changed(struct bk_presence *presence, const struct bk_presence_change *change,
                         uint16_t local_port);
