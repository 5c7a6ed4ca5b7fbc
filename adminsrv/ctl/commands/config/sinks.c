#include "adminsrv/ctl/base/input.h"
#include "adminsrv/ctl/base/print.h"
#include "adminsrv/ctl/commands/config/tables.h"
#include "adminsrv/ctl/rest/assignments.h"
#include "adminsrv/ctl/rest/request.h"
#include "adminsrv/ctl/rest/runners.h"

enum { LISTED_PAYLOAD_BYTES = 60, WHOLE_PAYLOAD_BYTES = 1 << 20 };

static bool read_sink(struct ctl_call *call, struct json_object *sink)
{
    if (!ctl_read_assignments(call, 1, "Sink", sink))
        return false;
    jsonx_set_text(sink, "name", call->operands[0]);
    return true;
}

static bool run_add(struct ctl_call *call)
{
    return ctl_require_assignments(call, 1) && read_sink(call, call->fields) &&
           ctl_change(call, "POST", call->fields);
}

static bool run_set(struct ctl_call *call)
{
    return ctl_require_assignments(call, 1) && read_sink(call, call->fields) &&
           ctl_change(call, "PATCH", call->fields);
}

static void print_trial(struct json_object *trial)
{
    static const char *const texts[] = { "detail", "address", "body" };
    struct json_object *row = jsonx_get(trial, "row");
    ctl_say("outcome  %s", ctl_text(trial, "outcome"));
    for (size_t i = 0; i < ctl_length(row); i++) {
        struct json_object *column = json_object_array_get_idx(row, i);
        ctl_say("column   %s = %s", ctl_text(column, "name"), ctl_text(column, "value"));
    }
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        if (*ctl_text(trial, texts[i]))
            ctl_say("%-8s %s", texts[i], ctl_text(trial, texts[i]));
    }
}

/* The options that have a field make the sample. */
static bool run_trial(struct ctl_call *call)
{
    if (!ctl_given(call, "topic"))
        return ctl_misuse(call, "give the sample's --topic, and its --payload");
    struct json_object *body = json_object_new_object();
    struct json_object *trial = NULL;
    jsonx_set(body, "message", json_object_get(call->fields));
    if (ctl_given(call, "create-table"))
        jsonx_set_bool(body, "createTable", true);
    bool ok = read_sink(call, jsonx_set(body, "sink", json_object_new_object())) &&
              ctl_request(call, "POST", call->command->path, body, &trial);
    if (ok) {
        (call->json ? ctl_print_json : print_trial)(trial);
        const char *outcome = ctl_text(trial, "outcome");
        if (strcmp(outcome, "row") != 0 && strcmp(outcome, "taken") != 0)
            call->exit = CTL_EXIT_NO;
    }
    json_object_put(trial);
    json_object_put(body);
    return ok;
}

static bool run_aside(struct ctl_call *call)
{
    if (!ctl_given(call, "bytes"))
        jsonx_set_int(call->fields, "maxPayload",
                      call->json ? WHOLE_PAYLOAD_BYTES : LISTED_PAYLOAD_BYTES);
    return ctl_run_list(call);
}

static bool change_aside(struct ctl_call *call, const char *method)
{
    if (ctl_given(call, "all") == (call->operand_count == 2))
        return ctl_misuse(call, "give either an ID or --all");
    if (call->operand_count == 2)
        jsonx_set_text(call->fields, "id", call->operands[1]);
    return ctl_change(call, method, NULL);
}

static bool run_retry(struct ctl_call *call)
{
    return change_aside(call, "POST");
}

static bool run_discard(struct ctl_call *call)
{
    return change_aside(call, "DELETE");
}

#define SAMPLE_OPTIONS                                                     \
    { "--topic TOPIC", CTL_TEXT, "topic", "the sample's topic" },          \
        { "--payload TEXT", CTL_TEXT, "payload", "its payload" },          \
        { "--client ID", CTL_TEXT, "clientId", "its sender's client id" }, \
        { "--user NAME", CTL_TEXT, "username", "its sender's user name" }, \
    {                                                                      \
        CTL_FILE_OPTION                                                    \
    }

static const struct ctl_option set_options[] = { { CTL_FILE_OPTION }, { 0 } };
static const struct ctl_option preview_options[] = { SAMPLE_OPTIONS, { 0 } };

static const struct ctl_option test_options[] = {
    SAMPLE_OPTIONS,
    { "--create-table", CTL_SWITCH, NULL, "first make the table for this row, if it is missing" },
    { 0 },
};

static const struct ctl_option aside_options[] = {
    { "--bytes N", CTL_NUMBER, "maxPayload", "how much of each payload to show" },
    { CTL_LIMIT_OPTION },
    { 0 },
};

static const struct ctl_option all_options[] = {
    { "--all", CTL_SWITCH, NULL, "all that the sink has set aside" },
    { 0 },
};

static const struct ctl_column columns[] = {
    { "SINK", "name" },
    { "KIND", "kind" },
    { "STATE", "state" },
    { "NODE", "node" },
    { "SINCE", "since" },
    { "LAST-ERROR", "lastError" },
    { 0 },
};

static const struct ctl_column aside_columns[] = {
    { "ID", "id" },           { "TIME", "time" },     { "TOPIC", "topic" },
    { "PAYLOAD", "payload" }, { "REASON", "reason" }, { 0 },
};

const struct ctl_command ctl_sink_commands[] = {
    {
        .name = "sinks list",
        .summary = "List sinks and their states",
        .example = "sinks list",
        .options = ctl_paging_options,
        .run = ctl_run_list,
        .path = "sinks",
        .columns = columns,
    },
    {
        .name = "sinks show",
        .operands = "NAME",
        .summary = "Show a sink's settings and counters",
        .example = "sinks show readings",
        .run = ctl_run_show,
        .path = "sinks/{}",
    },
    {
        .name = "sinks add",
        .operands = "NAME [KEY=VALUE...]",
        .summary = "Create a sink",
        .example = "sinks add readings sql=@rule.sql kind=postgres postgres.table=readings "
                   "postgres.dsn=@-",
        .options = set_options,
        .run = run_add,
        .path = "sinks",
    },
    {
        .name = "sinks set",
        .operands = "NAME [KEY=VALUE...]",
        .summary = "Change a sink",
        .example = "sinks set readings batchSize=100",
        .options = set_options,
        .run = run_set,
        .path = "sinks/{}",
    },
    {
        .name = "sinks preview",
        .operands = "NAME [KEY=VALUE...]",
        .summary = "Show what a sink, with those changes, makes of a sample",
        .example = "sinks preview readings --topic room/1 --payload '{\"temp\": 21.5}'",
        .options = preview_options,
        .run = run_trial,
        .path = "sinks/preview",
    },
    {
        .name = "sinks test",
        .operands = "NAME [KEY=VALUE...]",
        .summary = "Try a sample on a sink's target: a web service really gets it",
        .example = "sinks test readings --topic room/1 --payload '{\"temp\": 21.5}' --create-table",
        .options = test_options,
        .run = run_trial,
        .path = "sinks/test",
    },
    {
        .name = "sinks aside",
        .operands = "NAME",
        .summary = "List the messages that a sink has set aside, with the reasons",
        .example = "sinks aside readings",
        .options = aside_options,
        .run = run_aside,
        .path = "set-aside/{}",
        .columns = aside_columns,
    },
    {
        .name = "sinks retry",
        .operands = "NAME [ID]",
        .summary = "Try messages that were set aside again",
        .example = "sinks retry readings --all",
        .options = all_options,
        .run = run_retry,
        .path = "set-aside/{}",
    },
    {
        .name = "sinks discard",
        .operands = "NAME [ID]",
        .summary = "Delete messages that were set aside",
        .example = "sinks discard readings 17",
        .options = all_options,
        .run = run_discard,
        .path = "set-aside/{}",
    },
    {
        .name = "sinks enable",
        .operands = "NAME",
        .summary = "Start a sink",
        .example = "sinks enable readings",
        .run = ctl_run_enable,
        .path = "sinks/{}",
    },
    {
        .name = "sinks disable",
        .operands = "NAME",
        .summary = "Stop a sink; it keeps its backlog, and takes nothing new",
        .example = "sinks disable readings",
        .run = ctl_run_disable,
        .path = "sinks/{}",
    },
    {
        .name = "sinks delete",
        .operands = "NAME",
        .summary = "Delete a sink, with its backlog and what it has set aside",
        .example = "sinks delete readings",
        .run = ctl_run_delete,
        .path = "sinks/{}",
    },
    { 0 },
};
