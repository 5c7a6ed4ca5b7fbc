/* The commands for moving state in and out. */
#pragma once

#include "adminsrv/ctl/base/command.h"

extern const struct ctl_command ctl_mosquitto_commands[];
extern const struct ctl_command ctl_transfer_commands[];
