#include "adminsrv/ctl/commands/table.h"

#include "adminsrv/ctl/commands/access/tables.h"
#include "adminsrv/ctl/commands/config/tables.h"
#include "adminsrv/ctl/commands/status/tables.h"
#include "adminsrv/ctl/commands/traffic/tables.h"
#include "adminsrv/ctl/commands/transfer/tables.h"
#include "common/base/mem.h"

static const struct ctl_command *const tables[] = {
    ctl_status_commands,  ctl_usage_commands,   ctl_user_commands,     ctl_group_commands,
    ctl_acl_commands,     ctl_access_commands,  ctl_client_commands,   ctl_message_commands,
    ctl_history_commands, ctl_event_commands,   ctl_setting_commands,  ctl_rule_commands,
    ctl_bridge_commands,  ctl_sink_commands,    ctl_transfer_commands, ctl_mosquitto_commands,
    ctl_admin_commands,   ctl_cluster_commands,
};

const struct ctl_command *ctl_command_after(const struct ctl_command *previous)
{
    bool passed = !previous;
    for (size_t i = 0; i < ARRAY_LEN(tables); i++) {
        for (const struct ctl_command *command = tables[i]; command->name; command++) {
            if (passed)
                return command;
            passed = command == previous;
        }
    }
    return NULL;
}

bool ctl_command_in_group(const struct ctl_command *command, const char *group)
{
    return bytes_equal(bytes_of(command->name, strcspn(command->name, " ")), bytes_str(group));
}
