#include "adminsrv/ctl/base/input.h"
#include "adminsrv/ctl/base/print.h"
#include "adminsrv/ctl/commands/table.h"
#include "adminsrv/ctl/rest/request.h"
#include "adminsrv/ctl/rest/runners.h"
#include "common/base/mem.h"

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

static struct json_object *rules_from_options(const struct ctl_call *call)
{
    static const char *const accesses[] = { "readwrite", "read", "write" };
    struct json_object *acl = json_object_new_array();
    for (size_t i = 0; i < ARRAY_LEN(accesses); i++) {
        struct json_object *filters = jsonx_get(call->options, accesses[i]);
        for (size_t j = 0; j < ctl_length(filters); j++) {
            struct json_object *rule = json_object_new_object();
            jsonx_set(rule, "filter", json_object_get(json_object_array_get_idx(filters, j)));
            jsonx_set_text(rule, "access", accesses[i]);
            jsonx_set_bool(rule, "allow", true);
            json_object_array_add(acl, rule);
        }
    }
    return acl;
}

static bool run_add(struct ctl_call *call)
{
    jsonx_set(call->fields, "username", json_object_new_string(call->operands[0]));
    jsonx_set_bool(call->fields, "enabled", !ctl_given(call, "disabled"));
    jsonx_set(call->fields, "acl", rules_from_options(call));
    return send_with_password(call, "POST");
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
    { "--readwrite FILTER", CTL_TEXTS, NULL, "allow both ways; these three may be repeated" },
    { "--read FILTER", CTL_TEXTS, NULL, "allow subscribing" },
    { "--write FILTER", CTL_TEXTS, NULL, "allow publishing" },
    { GENERATE_OPTION },
    { NO_PASSWORD_OPTION },
    { "--disabled", CTL_SWITCH, NULL, "refuse its logins for now" },
    { 0 },
};

static const struct ctl_option passwd_options[] = { { GENERATE_OPTION },
                                                    { NO_PASSWORD_OPTION },
                                                    { 0 } };

static const struct ctl_option forget_options[] = {
    { "--all", CTL_SWITCH, NULL, "every deleted user" },
    { 0 },
};

static const struct ctl_column deleted_columns[] = { { "USER", "username" }, { 0 } };

static const struct ctl_column columns[] = {
    { "USER", "username" },
    { "ENABLED", "enabled" },
    { "RULES", "acl" },
    { 0 },
};

const struct ctl_command ctl_user_commands[] = {
    {
        .name = "users list",
        .summary = "List MQTT users",
        .example = "users list --search sensor",
        .options = ctl_paging_options,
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
