/* After the last record is loaded: what happened while the broker was down, such as deleted users,
 * expiry and wills. */
#pragma once

#include "brokerd/core/restore/load.h"

/* Leaves load empty. */
void bk_catch_up(struct bk_load *load);
