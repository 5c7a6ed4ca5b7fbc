/* The thread for what takes long. It joins the cluster, and sets uplink->prepared. From then on
 * it keeps the status up to date and, on the leading node, takes snapshots and trims the streams.
 */
#pragma once

#include "brokerd/cluster/base/uplink.h"

struct bk_keeper;

struct bk_keeper *bk_keeper_start(struct bk_uplink *uplink);
/* After bk_uplink_stop(). */
void bk_keeper_stop(struct bk_keeper *keeper);

/* position is the first that a copy of broker.db, begun from now on, may lack; or 0 if there must
 * be no copy. */
void bk_keeper_update(struct bk_keeper *keeper, uint64_t position, bool leads);
