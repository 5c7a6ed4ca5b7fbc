/* Says which way a message circles. */
#pragma once

#include "brokerd/core/session/plan.h"

enum { BK_NAMING_SIZE = 400 };

/* sender is NULL for a delayed message. Clients count as its ways only with any_client. */
void bk_naming_describe(struct bytes topic, const struct bk_session *sender,
                        const struct bk_plan *plan, bool any_client, char out[BK_NAMING_SIZE]);
