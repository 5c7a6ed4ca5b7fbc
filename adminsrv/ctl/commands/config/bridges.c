#include "adminsrv/ctl/base/input.h"
#include "adminsrv/ctl/base/print.h"
#include "adminsrv/ctl/commands/config/tables.h"
#include "adminsrv/ctl/rest/assignments.h"
#include "adminsrv/ctl/rest/request.h"
#include "adminsrv/ctl/rest/runners.h"
#include "common/base/mem.h"

static struct json_object *rules_from_options(const struct ctl_call *call)
{
    static const char *const directions[] = { "in", "out", "both" };
    struct json_object *rules = json_object_new_array();
    for (size_t i = 0; i < ARRAY_LEN(directions); i++) {
        struct json_object *filters = jsonx_get(call->options, directions[i]);
        for (size_t j = 0; j < ctl_length(filters); j++) {
            struct json_object *rule = json_object_new_object();
            json_object_array_add(rules, rule);
            jsonx_set_text(rule, "direction", directions[i]);
            jsonx_set_int(rule, "qos",
                          ctl_given(call, "qos") ? ctl_number(call->options, "qos") : 1);
            jsonx_set(rule, "filter", json_object_get(json_object_array_get_idx(filters, j)));
        }
    }
    return rules;
}

static bool has_rule_options(const struct ctl_call *call)
{
    return ctl_given(call, "in") || ctl_given(call, "out") || ctl_given(call, "both");
}

static bool read_bridge(struct ctl_call *call)
{
    if (has_rule_options(call))
        jsonx_set(call->fields, "rules", rules_from_options(call));
    else if (ctl_given(call, "qos"))
        return ctl_misuse(call, "--qos needs --in, --out or --both");
    else if (!ctl_require_assignments(call, 1))
        return false;
    return ctl_read_assignments(call, 1, "Bridge", call->fields);
}

static bool run_add(struct ctl_call *call)
{
    if (!read_bridge(call))
        return false;
    jsonx_set_text(call->fields, "name", call->operands[0]);
    return ctl_change(call, "POST", call->fields);
}

static bool run_set(struct ctl_call *call)
{
    return read_bridge(call) && ctl_change(call, "PATCH", call->fields);
}

static bool run_test(struct ctl_call *call)
{
    struct json_object *report;
    if (!ctl_read_assignments(call, 1, "Bridge", call->fields))
        return false;
    jsonx_set_text(call->fields, "name", call->operands[0]);
    if (!ctl_request(call, "POST", call->command->path, call->fields, &report))
        return false;
    ctl_print_value(call, report);
    if (!ctl_true(report, "ok"))
        call->exit = CTL_EXIT_NO;
    json_object_put(report);
    return true;
}

static const struct ctl_option test_options[] = { { CTL_FILE_OPTION }, { 0 } };

static const struct ctl_option options[] = {
    { "--in FILTER", CTL_TEXTS, NULL, "bring from the peer; these three replace all rules" },
    { "--out FILTER", CTL_TEXTS, NULL, "send to the peer" },
    { "--both FILTER", CTL_TEXTS, NULL, "forward both ways" },
    { "--qos N", CTL_NUMBER, NULL, "of those rules (default: 1)" },
    { CTL_FILE_OPTION },
    { 0 },
};

static const struct ctl_column columns[] = {
    { "BRIDGE", "name" },
    { "ADDRESS", "address" },
    { "STATE", "state" },
    { "NODE", "node" },
    { "SINCE", "since" },
    { "LAST-ERROR", "lastError" },
    { 0 },
};

const struct ctl_command ctl_bridge_commands[] = {
    {
        .name = "bridges list",
        .summary = "List bridges and their states",
        .example = "bridges list",
        .options = ctl_paging_options,
        .run = ctl_run_list,
        .path = "bridges",
        .columns = columns,
    },
    {
        .name = "bridges show",
        .operands = "NAME",
        .summary = "Show a bridge's settings, rules and counters",
        .example = "bridges show cloud",
        .run = ctl_run_show,
        .path = "bridges/{}",
    },
    {
        .name = "bridges add",
        .operands = "NAME [KEY=VALUE...]",
        .summary = "Create a bridge",
        .example = "bridges add cloud address=hub.example.com tls=true --out 'site/#'",
        .options = options,
        .run = run_add,
        .path = "bridges",
    },
    {
        .name = "bridges set",
        .operands = "NAME [KEY=VALUE...]",
        .summary = "Change a bridge",
        .example = "bridges set cloud username=site-1 password=@-",
        .options = options,
        .run = run_set,
        .path = "bridges/{}",
    },
    {
        .name = "bridges test",
        .operands = "NAME [KEY=VALUE...]",
        .summary = "Try to log in at the peer, with any changes given; nothing is stored",
        .example = "bridges test cloud address=hub.example.com",
        .options = test_options,
        .run = run_test,
        .path = "bridges/test",
    },
    {
        .name = "bridges enable",
        .operands = "NAME",
        .summary = "Start a bridge",
        .example = "bridges enable cloud",
        .run = ctl_run_enable,
        .path = "bridges/{}",
    },
    {
        .name = "bridges disable",
        .operands = "NAME",
        .summary = "Stop a bridge and keep its settings",
        .example = "bridges disable cloud",
        .run = ctl_run_disable,
        .path = "bridges/{}",
    },
    {
        .name = "bridges delete",
        .operands = "NAME",
        .summary = "Delete a bridge",
        .example = "bridges delete cloud",
        .run = ctl_run_delete,
        .path = "bridges/{}",
    },
    { 0 },
};
