/* The administrators beside the one of config.json. */
#include "adminsrv/ctl/base/input.h"
#include "adminsrv/ctl/commands/access/tables.h"
#include "adminsrv/ctl/rest/runners.h"

static bool run_add(struct ctl_call *call)
{
    jsonx_set_text(call->fields, "username", call->operands[0]);
    jsonx_set_text(call->fields, "role", call->operands[1]);
    return ctl_read_secret(call, call->fields, "password", true) &&
           ctl_change(call, "POST", call->fields);
}

static bool run_role(struct ctl_call *call)
{
    jsonx_set_text(call->fields, "role", call->operands[1]);
    return ctl_change(call, "PATCH", call->fields);
}

static bool run_passwd(struct ctl_call *call)
{
    return ctl_read_secret(call, call->fields, "password", true) &&
           ctl_change(call, "PATCH", call->fields);
}

static const struct ctl_column columns[] = {
    { "NAME", "username" },
    { "ROLE", "role" },
    { "CREATED", "createdAt" },
    { 0 },
};

const struct ctl_command ctl_admin_commands[] = {
    {
        .name = "admins list",
        .summary = "List the administrators beside the one of config.json",
        .example = "admins list",
        .options = ctl_paging_options,
        .run = ctl_run_list,
        .path = "admins",
        .columns = columns,
    },
    {
        .name = "admins add",
        .operands = "NAME ROLE",
        .summary = "Create an admin, operator or viewer; the password is asked for",
        .example = "admins add night-shift operator",
        .run = run_add,
        .path = "admins",
    },
    {
        .name = "admins role",
        .operands = "NAME ROLE",
        .summary = "Make an administrator an admin, operator or viewer",
        .example = "admins role night-shift viewer",
        .run = run_role,
        .path = "admins/{}",
    },
    {
        .name = "admins passwd",
        .operands = "NAME",
        .summary = "Set an administrator's password, and end their logins",
        .example = "admins passwd night-shift",
        .run = run_passwd,
        .path = "admins/{}",
    },
    {
        .name = "admins delete",
        .operands = "NAME",
        .summary = "Delete an administrator, and end their logins",
        .example = "admins delete night-shift",
        .run = ctl_run_delete,
        .path = "admins/{}",
    },
    { 0 },
};
