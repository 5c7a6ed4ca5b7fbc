/* The commands for settings, rules, bridges and sinks. */
#pragma once

#include "adminsrv/ctl/base/command.h"

extern const struct ctl_command ctl_bridge_commands[];
extern const struct ctl_command ctl_rule_commands[];
extern const struct ctl_command ctl_setting_commands[];
extern const struct ctl_command ctl_sink_commands[];
