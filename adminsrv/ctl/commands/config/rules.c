/* The four ordered lists of rules. The first operand names the list. */
#include "adminsrv/ctl/base/input.h"
#include "adminsrv/ctl/base/print.h"
#include "adminsrv/ctl/commands/base/ordered.h"
#include "adminsrv/ctl/commands/config/tables.h"
#include "adminsrv/ctl/rest/assignments.h"
#include "adminsrv/ctl/rest/request.h"
#include "common/base/mem.h"

static const struct ctl_column rewrite_columns[] = {
    { "#", "#" },         { "ACTION", "action" },           { "FILTER", "filter" },
    { "REGEX", "regex" }, { "DESTINATION", "destination" }, { 0 },
};

static const struct ctl_column autosubscribe_columns[] = {
    { "#", "#" },
    { "FILTER", "filter" },
    { "QOS", "qos" },
    { "NO-LOCAL", "noLocal" },
    { "RETAIN-AS-PUBLISHED", "retainAsPublished" },
    { "RETAIN-HANDLING", "retainHandling" },
    { 0 },
};

static const struct ctl_column limit_columns[] = {
    { "#", "#" },         { "FILTER", "filter" }, { "PER-SECOND", "messagesPerSecond" },
    { "BURST", "burst" }, { "SCOPE", "scope" },   { 0 },
};

static const struct ctl_column history_columns[] = {
    { "#", "#" },
    { "FILTER", "filter" },
    { "KEEP-SECONDS", "keepSeconds" },
    { 0 },
};

static const struct rule_list {
    const char *name;
    const char *schema;
    const struct ctl_column *columns;
} lists[] = {
    { "rewrite", "RewriteRule", rewrite_columns },
    { "autosubscribe", "AutoSubscribeRule", autosubscribe_columns },
    { "limits", "LimitRule", limit_columns },
    { "history", "HistoryRule", history_columns },
};

static const struct rule_list *find_list(struct ctl_call *call)
{
    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        if (strcmp(lists[i].name, call->operands[0]) == 0)
            return &lists[i];
    }
    (void)ctl_misuse(call, "the lists are rewrite, autosubscribe, limits and history");
    return NULL;
}

/* Reads the list, or with rules replaces it, and prints what is then in force. Takes rules. */
static bool exchange(struct ctl_call *call, const struct rule_list *list, struct json_object *rules)
{
    struct json_object *stored;
    bool ok = ctl_request(call, rules ? "PUT" : "GET", call->command->path, rules, &stored);
    if (ok)
        ctl_print_table(call, list->columns, stored);
    json_object_put(stored);
    json_object_put(rules);
    return ok;
}

static bool run_list(struct ctl_call *call)
{
    const struct rule_list *list = find_list(call);
    return list && exchange(call, list, NULL);
}

static bool run_set(struct ctl_call *call)
{
    const struct rule_list *list = find_list(call);
    struct json_object *rules = list ? ctl_read_json(call, call->operands[1]) : NULL;
    return rules && exchange(call, list, rules);
}

static struct json_object *edit_list(struct ctl_call *call, struct json_object *rules,
                                     const void *context)
{
    ctl_edit_fn *const *apply = context;
    return (*apply)(call, rules) ? json_object_get(rules) : NULL;
}

static bool run_edit(struct ctl_call *call, const struct rule_list *list, ctl_edit_fn *apply)
{
    const struct ctl_revision revision = { "PUT", call->command->path, edit_list,
                                           .context = (const void *)&apply };
    struct json_object *stored;
    bool ok = ctl_request_revision(call, &revision, &stored);
    if (ok)
        ctl_print_table(call, list->columns, stored);
    json_object_put(stored);
    return ok;
}

static bool add_rule(struct ctl_call *call, struct json_object *rules)
{
    return ctl_ordered_insert(call, rules, json_object_get(call->fields));
}

static bool run_add(struct ctl_call *call)
{
    const struct rule_list *list = find_list(call);
    return list && ctl_read_assignments(call, 1, list->schema, call->fields) &&
           run_edit(call, list, add_rule);
}

static bool run_remove(struct ctl_call *call)
{
    const struct rule_list *list = find_list(call);
    return list && run_edit(call, list, ctl_ordered_remove);
}

static const struct ctl_option add_options[] = { { CTL_AT_OPTION }, { 0 } };

const struct ctl_command ctl_rule_commands[] = {
    {
        .name = "rules list",
        .operands = "LIST",
        .summary = "List the rewrite, autosubscribe, limits or history rules",
        .example = "rules list rewrite",
        .run = run_list,
        .path = "rules/{}",
    },
    {
        .name = "rules add",
        .operands = "LIST KEY=VALUE...",
        .summary = "Add a rule to one of those lists",
        .example = "rules add limits 'filter=+/debug' messagesPerSecond=10 burst=20",
        .options = add_options,
        .run = run_add,
        .path = "rules/{}",
    },
    {
        .name = "rules remove",
        .operands = "LIST POSITION",
        .summary = "Remove a rule",
        .example = "rules remove limits 1",
        .run = run_remove,
        .path = "rules/{}",
    },
    {
        .name = "rules set",
        .operands = "LIST FILE",
        .summary = "Replace a list with the JSON array in a file",
        .example = "rules set rewrite rewrite.json",
        .run = run_set,
        .path = "rules/{}",
    },
    { 0 },
};
