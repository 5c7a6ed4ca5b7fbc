/* Groups of users. acl.c edits their rules. */
#include "adminsrv/ctl/commands/access/rights.h"
#include "adminsrv/ctl/commands/access/tables.h"
#include "adminsrv/ctl/rest/runners.h"

static bool run_add(struct ctl_call *call)
{
    jsonx_set(call->fields, "name", json_object_new_string(call->operands[0]));
    ctl_rights_set_rules(call);
    return ctl_change(call, "POST", call->fields);
}

static bool run_set(struct ctl_call *call)
{
    if (!ctl_rights_clear_client_ids(call))
        return false;
    if (!jsonx_get(call->fields, "clientIds"))
        return ctl_misuse(call, "give --client-id or --any-client-id; for its rules, see \"acl\"");
    return ctl_change(call, "PATCH", call->fields);
}

static const struct ctl_option add_options[] = { CTL_RULE_OPTIONS,
                                                 { CTL_CLIENT_ID_OPTION },
                                                 { 0 } };

static const struct ctl_option set_options[] = {
    { CTL_CLIENT_ID_OPTION },
    { CTL_ANY_CLIENT_ID_OPTION },
    { 0 },
};

static const struct ctl_column columns[] = {
    { "GROUP", "name" },
    { "MEMBERS", "members" },
    { "RULES", "acl" },
    { 0 },
};

const struct ctl_command ctl_group_commands[] = {
    {
        .name = "groups list",
        .summary = "List groups of users",
        .example = "groups list",
        .options = ctl_paging_options,
        .run = ctl_run_list,
        .path = "groups",
        .columns = columns,
    },
    {
        .name = "groups show",
        .operands = "NAME",
        .summary = "Show a group, its rules and its client ids",
        .example = "groups show meters",
        .run = ctl_run_show,
        .path = "groups/{}",
    },
    {
        .name = "groups add",
        .operands = "NAME",
        .summary = "Create a group",
        .example = "groups add meters --write '${tenant}/$u/#' --client-id '$u'",
        .options = add_options,
        .run = run_add,
        .path = "groups",
    },
    {
        .name = "groups set",
        .operands = "NAME",
        .summary = "Replace the client ids that a group's members may use",
        .example = "groups set meters --client-id '${tenant}-*'",
        .options = set_options,
        .run = run_set,
        .path = "groups/{}",
    },
    {
        .name = "groups delete",
        .operands = "NAME",
        .summary = "Delete a group that no user is in",
        .example = "groups delete meters",
        .run = ctl_run_delete,
        .path = "groups/{}",
    },
    { 0 },
};
