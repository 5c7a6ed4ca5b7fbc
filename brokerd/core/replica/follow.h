/* Applying the log, batch by batch and record by record.
 *
 * A record may have to wait: for messages that are on disk, for QoS 0 that was sent before it, or
 * for users.json to be written. It is then tried again in a later turn, and nothing passes it. */
#pragma once

#include "brokerd/core/replica/state.h"

/* As far as has arrived, and as this turn has time for. */
void bk_follow(struct bk_node *node);
