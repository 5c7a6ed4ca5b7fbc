/* For when a damaged store has been replaced by a copy, in which any record may be missing. */
#pragma once

#include "brokerd/core/route/router.h"

/* Writes to the journal all that should be stored, and is in memory. */
void bk_rewrite_everything(struct bk_router *router);
