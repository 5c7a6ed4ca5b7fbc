/* The list of all commands. It joins the tables of the folders beside it. */
#pragma once

#include "adminsrv/ctl/base/command.h"

/* Walks every command, starting from NULL. */
const struct ctl_command *ctl_command_after(const struct ctl_command *previous);
/* Whether the command's first word is group. */
bool ctl_command_in_group(const struct ctl_command *command, const char *group);
