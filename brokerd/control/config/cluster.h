/* What the cluster asks of this node's configuration, bridges and sinks. */
#pragma once

#include "brokerd/cluster/cluster.h"

extern const struct bk_cluster_handler bk_state_cluster_handler;
