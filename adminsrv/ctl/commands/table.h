/* The list of all commands. Each file of this folder contributes one table. */
#pragma once

#include "adminsrv/ctl/base/command.h"

extern const struct ctl_command ctl_status_commands[], ctl_user_commands[], ctl_acl_commands[],
    ctl_access_commands[], ctl_client_commands[], ctl_message_commands[], ctl_event_commands[],
    ctl_setting_commands[], ctl_rule_commands[], ctl_bridge_commands[], ctl_sink_commands[],
    ctl_transfer_commands[], ctl_mosquitto_commands[];
extern const struct ctl_command ctl_admin_commands[];
extern const struct ctl_command ctl_cluster_commands[];
extern const struct ctl_command ctl_usage_commands[];
extern const struct ctl_command ctl_group_commands[];
extern const struct ctl_command ctl_history_commands[];

/* Walks every command, starting from NULL. */
const struct ctl_command *ctl_command_after(const struct ctl_command *previous);
/* Whether the command's first word is group. */
bool ctl_command_in_group(const struct ctl_command *command, const char *group);
