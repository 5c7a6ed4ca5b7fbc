/* The commands for the state of the broker, and its events. */
#pragma once

#include "adminsrv/ctl/base/command.h"

extern const struct ctl_command ctl_cluster_commands[];
extern const struct ctl_command ctl_event_commands[];
extern const struct ctl_command ctl_status_commands[];
extern const struct ctl_command ctl_usage_commands[];
