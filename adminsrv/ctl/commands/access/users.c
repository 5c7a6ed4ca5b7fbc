#include "adminsrv/ctl/base/input.h"
#include "adminsrv/ctl/base/print.h"
#include "adminsrv/ctl/commands/access/rights.h"
#include "adminsrv/ctl/commands/access/tables.h"
#include "adminsrv/ctl/commands/access/user_import.h"
#include "adminsrv/ctl/rest/request.h"
#include "adminsrv/ctl/rest/runners.h"

/* A generated password is all that is printed, so that a script can capture it. */
static bool send_with_password(struct ctl_call *call, const char *method)
{
    if (!ctl_given(call, "generate") && !ctl_given(call, "no-password") &&
        !ctl_read_secret(call, call->fields, "password", true))
        return false;
    struct json_object *user;
    if (!ctl_request(call, method, call->command->path, call->fields, &user))
        return false;
    if (call->json)
        ctl_print_json(user);
    else if (ctl_given(call, "generate"))
        ctl_say("%s", ctl_text(user, "generatedPassword"));
    json_object_put(user);
    return true;
}

static bool run_add(struct ctl_call *call)
{
    jsonx_set(call->fields, "username", json_object_new_string(call->operands[0]));
    jsonx_set_bool(call->fields, "enabled", !ctl_given(call, "disabled"));
    ctl_rights_set_rules(call);
    return ctl_rights_set_attributes(call) && send_with_password(call, "POST");
}

static bool edit_groups(struct ctl_call *call, struct json_object *groups)
{
    struct json_object *leaves = jsonx_get(call->options, "leave");
    struct json_object *joins = jsonx_get(call->options, "join");
    for (size_t i = 0; i < ctl_length(leaves); i++) {
        struct json_object *name = json_object_array_get_idx(leaves, i);
        size_t at = 0;
        while (at < ctl_length(groups) &&
               !json_object_equal(json_object_array_get_idx(groups, at), name))
            at++;
        if (at == ctl_length(groups))
            return ctl_fail(call, "--leave: the user is not in the group %s",
                            json_object_get_string(name));
        json_object_array_del_idx(groups, at, 1);
    }
    for (size_t i = 0; i < ctl_length(joins); i++)
        json_object_array_add(groups, json_object_get(json_object_array_get_idx(joins, i)));
    return true;
}

static struct json_object *patch_rights(struct ctl_call *call, struct json_object *user,
                                        const void *context)
{
    (void)context;
    if (!edit_groups(call, jsonx_get(user, "groups")))
        return NULL;
    struct json_object *patch = jsonx_copy(call->fields);
    if (ctl_given(call, "join") || ctl_given(call, "leave"))
        jsonx_set(patch, "groups", json_object_get(jsonx_get(user, "groups")));
    return patch;
}

static bool run_set(struct ctl_call *call)
{
    if (!ctl_rights_clear_client_ids(call) || !ctl_rights_set_attributes(call))
        return false;
    if (ctl_given(call, "end-old-password"))
        jsonx_set_int(call->fields, "keepOldPasswordSeconds", 0);
    if (!ctl_given(call, "join") && !ctl_given(call, "leave") &&
        !json_object_object_length(call->fields))
        return ctl_misuse(call, "say what to change");
    const struct ctl_revision revision = { "PATCH", call->command->path, .revise = patch_rights };
    struct json_object *user;
    if (!ctl_request_revision(call, &revision, &user))
        return false;
    if (call->json)
        ctl_print_json(user);
    json_object_put(user);
    return true;
}

static bool run_passwd(struct ctl_call *call)
{
    return send_with_password(call, "PATCH");
}

static bool run_deleted(struct ctl_call *call)
{
    struct json_object *page;
    if (!ctl_request(call, "GET", "deleted-users?limit=1", NULL, &page))
        return false;
    if (ctl_true(page, "overflowed"))
        ctl_warn("more users were deleted than can be listed, so every certificate without a user "
                 "is refused until \"users forget --all\"");
    json_object_put(page);
    return ctl_run_list(call);
}

static bool run_forget(struct ctl_call *call)
{
    if (ctl_given(call, "all") == (call->operand_count > 0))
        return ctl_misuse(call, "give either a name or --all");
    struct json_object *none;
    return ctl_request(call, "DELETE",
                       call->operand_count ? "deleted-users/{}" : "deleted-users?all=true", NULL,
                       &none);
}

#define GENERATE_OPTION \
    "--generate", CTL_SWITCH, "generatePassword", "make a password, and print it once"
#define NO_PASSWORD_OPTION \
    "--no-password", CTL_SWITCH, "noPassword", "let it log in only by certificate"

static const struct ctl_option add_options[] = {
    CTL_RULE_OPTIONS,
    { "--group GROUP", CTL_TEXTS, "groups", "put it in a group; may be repeated" },
    { "--attribute NAME=VALUE", CTL_TEXTS, NULL, "what ${NAME} stands for; may be repeated" },
    { CTL_CLIENT_ID_OPTION },
    { GENERATE_OPTION },
    { NO_PASSWORD_OPTION },
    { "--disabled", CTL_SWITCH, NULL, "refuse its logins for now" },
    { 0 },
};

static const struct ctl_option passwd_options[] = {
    { GENERATE_OPTION },
    { NO_PASSWORD_OPTION },
    { "--keep-old SECONDS", CTL_NUMBER, "keepOldPasswordSeconds",
      "the present one works this long too, and nobody is disconnected" },
    { 0 },
};

static const struct ctl_option set_options[] = {
    { "--join GROUP", CTL_TEXTS, NULL, "add a group, after those that it has" },
    { "--leave GROUP", CTL_TEXTS, NULL, "remove a group" },
    { "--attribute NAME=VALUE", CTL_TEXTS, NULL, "set an attribute; NAME= removes it" },
    { CTL_CLIENT_ID_OPTION },
    { CTL_ANY_CLIENT_ID_OPTION },
    { "--end-old-password", CTL_SWITCH, NULL, "refuse the password that passwd --keep-old kept" },
    { 0 },
};

static const struct ctl_option list_options[] = {
    { "--group GROUP", CTL_TEXT, "group", "only its members" },
    { CTL_SEARCH_OPTION },
    { CTL_LIMIT_OPTION },
    { 0 },
};

static const struct ctl_option forget_options[] = {
    { "--all", CTL_SWITCH, NULL, "every deleted user" },
    { 0 },
};

static const struct ctl_column deleted_columns[] = { { "USER", "username" }, { 0 } };

static const struct ctl_column columns[] = {
    { "USER", "username" },
    { "ENABLED", "enabled" },
    { "GROUPS", "groups" },
    { "RULES", "acl" },
    { 0 },
};

const struct ctl_command ctl_user_commands[] = {
    {
        .name = "users list",
        .summary = "List MQTT users",
        .example = "users list --search sensor",
        .options = list_options,
        .run = ctl_run_list,
        .path = "users",
        .columns = columns,
    },
    {
        .name = "users show",
        .operands = "NAME",
        .summary = "Show a user and its rules",
        .example = "users show sensor-42",
        .run = ctl_run_show,
        .path = "users/{}",
    },
    {
        .name = "users add",
        .operands = "NAME",
        .summary = "Create a user; the password is prompted for or piped in",
        .example = "users add sensor-42 --readwrite '$u/#'",
        .options = add_options,
        .run = run_add,
        .path = "users",
    },
    {
        .name = "users import",
        .operands = "FILE",
        .summary = "Create and change users from CSV, all or nothing",
        .example = "users import fleet.csv --passwords passwords.csv",
        .options = ctl_user_import_options,
        .run = ctl_run_user_import,
    },
    {
        .name = "users set",
        .operands = "NAME",
        .summary = "Change a user's groups, attributes or client ids, and disconnect it",
        .example = "users set sensor-42 --join meters --attribute tenant=acme",
        .options = set_options,
        .run = run_set,
        .path = "users/{}",
    },
    {
        .name = "users passwd",
        .operands = "NAME",
        .summary = "Change a user's password, and disconnect it",
        .example = "users passwd sensor-42 --generate",
        .options = passwd_options,
        .run = run_passwd,
        .path = "users/{}",
    },
    {
        .name = "users enable",
        .operands = "NAME",
        .summary = "Let a user log in again",
        .example = "users enable sensor-42",
        .run = ctl_run_enable,
        .path = "users/{}",
    },
    {
        .name = "users disable",
        .operands = "NAME",
        .summary = "Disconnect a user and refuse its logins",
        .example = "users disable sensor-42",
        .run = ctl_run_disable,
        .path = "users/{}",
    },
    {
        .name = "users delete",
        .operands = "NAME",
        .summary = "Delete a user and its sessions",
        .example = "users delete sensor-42",
        .run = ctl_run_delete,
        .path = "users/{}",
    },
    {
        .name = "users deleted",
        .summary = "List deleted users, whose certificates are refused",
        .example = "users deleted --search sensor",
        .options = ctl_paging_options,
        .run = run_deleted,
        .path = "deleted-users",
        .columns = deleted_columns,
    },
    {
        .name = "users forget",
        .operands = "[NAME]",
        .summary = "Let a deleted user's certificate log in again, without a user",
        .example = "users forget sensor-42",
        .options = forget_options,
        .run = run_forget,
    },
    { 0 },
};
