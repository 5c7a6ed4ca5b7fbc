/* A node's part in each turn of the core. */
#pragma once

#include "brokerd/core/replica/state.h"

struct bk_node *bk_replica_new(struct bk_clients *clients, const struct bk_node_io *io,
                               const char *name, const char *release, uint64_t cluster_id);

/* No session is left. */
void bk_replica_free(struct bk_node *node);

/* Follows the log, and does what is due. True if marks have been committed, or have failed. */
bool bk_replica_begin_turn(struct bk_node *node);

/* Writes to the log, to the other nodes and to the store. */
void bk_replica_end_turn(struct bk_node *node);

int64_t bk_replica_due_ms(const struct bk_node *node);
