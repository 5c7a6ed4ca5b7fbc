/* The thread for what takes long. It joins the cluster, and sets uplink->prepared. From then on
 * it keeps the status up to date and, on the leading node, takes snapshots and trims the streams.
 */
#pragma once

#include "brokerd/cluster/base/uplink.h"

struct bk_keeper;

struct bk_keeper *bk_keeper_start(struct bk_uplink *uplink);
/* After bk_uplink_stop(). */
void bk_keeper_stop(struct bk_keeper *keeper);

/* While this node leads: the first position that a copy of broker.db, begun from now on, may lack.
 * Otherwise 0. */
void bk_keeper_lead(struct bk_keeper *keeper, uint64_t position);
