/* Rebuilding the core from the store's records. Users and settings are in force by then, and
 * core->journal is set. */
#pragma once

#include "brokerd/core/core.h"

/* Records come by kind, and then by id. One that makes no sense is deleted. */
void bk_restore_record(struct bk_core *core, const struct bk_record *record);
/* Forgets what has been restored so far. */
void bk_restore_abandon(struct bk_core *core);
/* Catches up with what happened while the broker was down: deleted users, expiry and wills. */
void bk_restore_finish(struct bk_core *core);
