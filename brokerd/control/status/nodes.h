/* The nodes of a cluster: their state, draining this one, and forgetting one that is gone. */
#pragma once

#include "brokerd/control/request/command.h"

bk_command_fn bk_command_cluster_status;
bk_slow_command_fn bk_command_cluster_drain;
bk_slow_command_fn bk_command_cluster_resume;
bk_slow_command_fn bk_command_cluster_forget;
