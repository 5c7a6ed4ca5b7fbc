/* Going on after a restart. The store has how far the log is applied, in the same commit as all
 * that this has changed, so a node follows on from there. */
#pragma once

#include "brokerd/core/replica/state.h"
#include "brokerd/core/restore/load.h"

/* Takes the place of bk_catch_up(). */
void bk_restart(struct bk_node *node, struct bk_load *load);

void bk_restart_store(struct bk_node *node);

/* At the end of a turn: does that if the store would otherwise be wrong, or has long been behind.
 */
void bk_restart_keep_up(struct bk_node *node);
