/* The commands for clients and messages. */
#pragma once

#include "adminsrv/ctl/base/command.h"

extern const struct ctl_command ctl_client_commands[];
extern const struct ctl_command ctl_history_commands[];
extern const struct ctl_command ctl_message_commands[];
