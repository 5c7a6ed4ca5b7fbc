/* For when the store has been replaced by an empty one. */
#pragma once

#include "brokerd/core/route/router.h"

/* Writes to the journal all that should be stored. */
void bk_rewrite_everything(struct bk_router *router);
