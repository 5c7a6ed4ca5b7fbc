#include "adminsrv/ctl/command.h"

#include <stdio.h>

#include "adminsrv/ctl/print.h"
#include "adminsrv/ctl/request.h"
#include "common/mem.h"

static const struct ctl_command *const tables[] = {
    ctl_status_commands, ctl_user_commands,    ctl_acl_commands,      ctl_access_commands,
    ctl_client_commands, ctl_message_commands, ctl_event_commands,    ctl_setting_commands,
    ctl_rule_commands,   ctl_bridge_commands,  ctl_transfer_commands, ctl_mosquitto_commands,
};

const struct ctl_option ctl_paging_options[] = { { CTL_SEARCH_OPTION },
                                                 { CTL_LIMIT_OPTION },
                                                 { 0 } };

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

static void print_page(void *table, struct json_object *items)
{
    ctl_table_add(table, items);
}

bool ctl_run_list(struct ctl_call *call)
{
    struct ctl_table table = { .columns = call->command->columns, .json = call->json };
    int64_t limit = ctl_given(call, "limit") ? ctl_number(call->options, "limit") : INT64_MAX;
    if (!ctl_request_pages(call, limit, print_page, &table))
        return false;
    ctl_table_end(&table);
    return true;
}

bool ctl_run_show(struct ctl_call *call)
{
    struct json_object *reply = NULL;
    if (!ctl_request(call, "GET", call->command->path, NULL, &reply))
        return false;
    ctl_print_value(call, reply);
    json_object_put(reply);
    return true;
}

bool ctl_change(struct ctl_call *call, const char *method, struct json_object *body)
{
    struct json_object *reply = NULL;
    bool ok = ctl_request(call, method, call->command->path, body, &reply);
    if (reply && call->json)
        ctl_print_json(reply);
    json_object_put(reply);
    return ok;
}

bool ctl_run_delete(struct ctl_call *call)
{
    return ctl_change(call, "DELETE", NULL);
}

bool ctl_run_enable(struct ctl_call *call)
{
    jsonx_set_bool(call->fields, "enabled", true);
    return ctl_change(call, "PATCH", call->fields);
}

bool ctl_run_disable(struct ctl_call *call)
{
    jsonx_set_bool(call->fields, "enabled", false);
    return ctl_change(call, "PATCH", call->fields);
}
