/* Before a node opens its files: makes them the cluster's, founding that if there is none.
 *
 *     the data directory   there is no cluster yet      there is one
 *     holds no data        founds it empty              loads its snapshot
 *     a single broker's    founds it with that data     is refused
 *     a member's           waits for it                 goes on, or is refused by another
 *
 * A founder loads the first snapshot like any other node. */
#pragma once

#include "brokerd/cluster/nats/channel.h"

/* Blocks until it can return the cluster's id. 0 if the uplink stops, or has been given up. */
uint64_t bk_join(struct bk_channel *channel);
