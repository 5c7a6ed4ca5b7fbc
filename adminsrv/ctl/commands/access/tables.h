/* The commands for users, their rights, and administrators. */
#pragma once

#include "adminsrv/ctl/base/command.h"

extern const struct ctl_command ctl_access_commands[];
extern const struct ctl_command ctl_acl_commands[];
extern const struct ctl_command ctl_admin_commands[];
extern const struct ctl_command ctl_group_commands[];
extern const struct ctl_command ctl_user_commands[];
