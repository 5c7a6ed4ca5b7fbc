/* API tokens and bans. */
#include "adminsrv/ctl/base/print.h"
#include "adminsrv/ctl/commands/access/tables.h"
#include "adminsrv/ctl/rest/request.h"
#include "adminsrv/ctl/rest/runners.h"

/* Creates what the fields describe, and prints the one member that a script needs. */
static bool create(struct ctl_call *call, const char *member)
{
    struct json_object *made;
    if (!ctl_request(call, "POST", call->command->path, call->fields, &made))
        return false;
    ctl_print_value(call, call->json ? made : jsonx_get(made, member));
    json_object_put(made);
    return true;
}

static bool run_token_add(struct ctl_call *call)
{
    jsonx_set(call->fields, "name", json_object_new_string(call->operands[0]));
    return create(call, "token");
}

static bool run_ban_add(struct ctl_call *call)
{
    jsonx_set_text(call->fields, "kind", call->operands[0]);
    jsonx_set(call->fields, "value", json_object_new_string(call->operands[1]));
    return create(call, "id");
}

static const struct ctl_option token_options[] = {
    { "--role ROLE", CTL_TEXT, "role", "admin (the default), operator, viewer or metrics" },
    { "--read-only", CTL_SWITCH, "readOnly", "the same as --role viewer" },
    { "--expires TIME", CTL_FUTURE, "expiresAt", "such as 90d or 2030-01-31T12:00:00Z" },
    { 0 },
};

static const struct ctl_option ban_options[] = {
    { "--until TIME", CTL_FUTURE, "until", "such as 12h or 2030-01-31T12:00:00Z" },
    { "--note TEXT", CTL_TEXT, "note", "why" },
    { "--exact", CTL_SWITCH, "exact", "VALUE really starts or ends with white space" },
    { 0 },
};

static const struct ctl_column token_columns[] = {
    { "ID", "id" },
    { "NAME", "name" },
    { "ROLE", "role" },
    { "CREATED", "createdAt" },
    { "EXPIRES", "expiresAt" },
    { 0 },
};

static const struct ctl_column ban_columns[] = {
    { "ID", "id" },       { "KIND", "kind" }, { "VALUE", "value" },
    { "UNTIL", "until" }, { "NOTE", "note" }, { 0 },
};

const struct ctl_command ctl_access_commands[] = {
    {
        .name = "tokens list",
        .summary = "List API tokens",
        .example = "tokens list",
        .options = ctl_paging_options,
        .run = ctl_run_list,
        .path = "tokens",
        .columns = token_columns,
    },
    {
        .name = "tokens add",
        .operands = "NAME",
        .summary = "Create an API token, and print it once",
        .example = "tokens add prometheus --role metrics --expires 365d",
        .options = token_options,
        .run = run_token_add,
        .path = "tokens",
    },
    {
        .name = "tokens delete",
        .operands = "ID",
        .summary = "Revoke an API token",
        .example = "tokens delete 4f1c2a9e7b3d5608",
        .run = ctl_run_delete,
        .path = "tokens/{}",
    },
    {
        .name = "bans list",
        .summary = "List bans",
        .example = "bans list",
        .options = ctl_paging_options,
        .run = ctl_run_list,
        .path = "bans",
        .columns = ban_columns,
    },
    {
        .name = "bans add",
        .operands = "KIND VALUE",
        .summary = "Ban a clientId, a username or an address, and print the ban's id",
        .example = "bans add address 203.0.113.0/24 --until 12h",
        .options = ban_options,
        .run = run_ban_add,
        .path = "bans",
    },
    {
        .name = "bans delete",
        .operands = "ID",
        .summary = "Lift a ban",
        .example = "bans delete 4f1c2a9e7b3d5608",
        .run = ctl_run_delete,
        .path = "bans/{}",
    },
    { 0 },
};
