/* Why something happened, and why something would. */
#include <inttypes.h>
#include <stdio.h>

#include "adminsrv/ctl/base/print.h"
#include "adminsrv/ctl/commands/status/tables.h"
#include "adminsrv/ctl/rest/request.h"
#include "adminsrv/ctl/rest/runners.h"

enum { DEFAULT_EVENT_COUNT = 50 };

static const struct ctl_column event_columns[] = {
    { "TIME", "time" },       { "TYPE", "type" },     { "REASON", "reason" },
    { "CLIENT", "clientId" }, { "USER", "username" }, { "ADDRESS", "address" },
    { "COUNT", "count" },     { "DETAIL", "detail" }, { 0 },
};

static void collect(void *events, struct json_object *items)
{
    for (size_t i = 0; i < ctl_length(items); i++)
        json_object_array_add(events, json_object_get(json_object_array_get_idx(items, i)));
}

/* The latest events, oldest first as in a log. The caller's; NULL on failure. */
static struct json_object *fetch_latest(struct ctl_call *call)
{
    int64_t limit =
        ctl_given(call, "limit") ? ctl_number(call->options, "limit") : DEFAULT_EVENT_COUNT;
    struct json_object *newest_first = json_object_new_array();
    struct json_object *events = NULL;
    if (ctl_request_pages(call, limit, collect, newest_first)) {
        events = json_object_new_array();
        for (size_t i = ctl_length(newest_first); i > 0; i--)
            json_object_array_add(events,
                                  json_object_get(json_object_array_get_idx(newest_first, i - 1)));
    }
    json_object_put(newest_first);
    return events;
}

static bool on_event(struct ctl_call *call, const char *name, struct json_object *event)
{
    (void)name; /* an event whose count has grown is printed again */
    struct buf line = { 0 };
    for (const struct ctl_column *column = event_columns; column->title; column++) {
        buf_append(&line, line.len ? BYTES("  ") : BYTES(""));
        ctl_format_field(&line, event, column->field);
    }
    if (call->json)
        ctl_print_json(event);
    else
        ctl_say("%.*s", BYTES_ARG(line));
    buf_deinit(&line);
    return fflush(stdout) == 0;
}

/* The stream resumes after the last event printed, so none falls between the two. */
static bool follow(struct ctl_call *call, struct json_object *events)
{
    size_t count = ctl_length(events);
    for (size_t i = 0; i < count; i++)
        on_event(call, "", json_object_array_get_idx(events, i));
    json_object_object_del(call->fields, "limit");
    json_object_object_del(call->fields, "cursor");
    json_object_object_del(call->fields, "since");
    if (count)
        jsonx_set_text(call->fields, "after",
                       ctl_text(json_object_array_get_idx(events, count - 1), "id"));
    return ctl_request_events(call, "events/stream", on_event);
}

static bool run_events(struct ctl_call *call)
{
    if (ctl_given(call, "follow") && ctl_given(call, "until"))
        return ctl_misuse(call, "--follow and --until exclude each other");
    struct json_object *events = fetch_latest(call);
    bool ok = events && (!ctl_given(call, "follow") || follow(call, events));
    if (ok && !ctl_given(call, "follow"))
        ctl_print_table(call, event_columns, events);
    json_object_put(events);
    return ok;
}

static void print_deciding_rule(struct json_object *answer)
{
    struct json_object *rule = jsonx_get(answer, "rule");
    struct buf text = { 0 };
    ctl_format_field(&text, answer, "rule");
    if (rule) {
        ctl_say("rule       %" PRId64 " of %s%s%s: %.*s", ctl_number(rule, "index") + 1,
                ctl_text(rule, "list"), jsonx_get(rule, "group") ? " " : "",
                ctl_text(rule, "group"), BYTES_ARG(text));
    } else if (jsonx_get(answer, "missingGroup")) {
        ctl_say("rule       none matches before the group %s, which does not exist",
                ctl_text(answer, "missingGroup"));
    } else {
        ctl_say("rule       none matches");
    }
    buf_deinit(&text);
}

static void print_explanation(struct ctl_call *call, struct json_object *answer)
{
    static const struct ctl_column receiver_columns[] = {
        { "CLIENT", "clientId" },
        { "FILTER", "filter" },
        { "QOS", "qos" },
        { "CONNECTED", "connected" },
        { "OUTCOME", "outcome" },
        { "REASON", "reason" },
        { 0 },
    };
    struct json_object *rewrite = jsonx_get(answer, "rewrite");
    struct json_object *limit = jsonx_get(answer, "limit");
    if (!ctl_true(answer, "allowed"))
        ctl_say("refused    %s", ctl_text(answer, "reason"));
    else
        ctl_say("allowed%s",
                ctl_true(answer, "partial") ? "    in part: each delivery is checked" : "");
    if (!ctl_given(call, "user") && *ctl_text(answer, "username"))
        ctl_say("user       %s", ctl_text(answer, "username"));
    ctl_say("topic      %s", ctl_text(answer, "topic"));
    if (rewrite)
        ctl_say("rewritten  by rule %" PRId64, ctl_number(rewrite, "index") + 1);
    print_deciding_rule(answer);
    if (limit) {
        ctl_say("limited    by rule %" PRId64 ", to %s a second", ctl_number(limit, "index") + 1,
                ctl_text(jsonx_get(limit, "rule"), "messagesPerSecond"));
    }
    if (strcmp(call->operands[0], "publish") == 0)
        ctl_say("receivers  %s%s", ctl_text(answer, "receiverCount"),
                ctl_true(answer, "allowed") ? "" : ", if it were allowed");
    if (ctl_length(jsonx_get(answer, "receivers")))
        ctl_print_table(call, receiver_columns, jsonx_get(answer, "receivers"));
}

static bool run_explain(struct ctl_call *call)
{
    jsonx_set_text(call->fields, "action", call->operands[0]);
    jsonx_set(call->fields, "topic", json_object_new_string(call->operands[1]));
    struct json_object *answer;
    if (!ctl_request(call, "POST", call->command->path, call->fields, &answer))
        return false;
    if (call->json)
        ctl_print_json(answer);
    else
        print_explanation(call, answer);
    call->exit = ctl_true(answer, "allowed") ? CTL_EXIT_DONE : CTL_EXIT_NO;
    json_object_put(answer);
    return true;
}

static const struct ctl_option event_options[] = {
    { "--follow", CTL_SWITCH, NULL, "go on printing new ones" },
    { "--client ID", CTL_TEXT, "clientId", "only this client's" },
    { "--user NAME", CTL_TEXT, "username", "only this user's" },
    { "--address IP", CTL_TEXT, "address", "only from this address" },
    { "--type TYPES", CTL_TEXT, "type", "such as refused,denied,dropped" },
    { "--reason REASON", CTL_TEXT, "reason", "such as wrong_password" },
    { "--since TIME", CTL_PAST, "since", "such as 2h or 2030-01-31T12:00:00Z" },
    { "--until TIME", CTL_PAST, "until", "the same, for the other end" },
    { CTL_SEARCH_OPTION },
    { CTL_LIMIT_OPTION },
    { 0 },
};

static const struct ctl_option explain_options[] = {
    { "--user NAME", CTL_TEXT, "username", "as this user (default: the client's, or anonymous)" },
    { "--client ID", CTL_TEXT, "clientId", "with this client id" },
    { "--qos N", CTL_NUMBER, "qos", "at this QoS" },
    { "--retain", CTL_SWITCH, "retain", "as a retained message" },
    { 0 },
};

const struct ctl_command ctl_event_commands[] = {
    {
        .name = "events",
        .summary = "Show the latest 50 events: who was refused or dropped, and why",
        .example = "events --client boiler-7 --since 2h",
        .options = event_options,
        .run = run_events,
        .path = "events",
    },
    {
        .name = "explain",
        .operands = "publish|subscribe TOPIC",
        .summary = "Say which rule decides, and who would receive; sends nothing",
        .example = "explain publish sensor-42/temp --user sensor-42",
        .options = explain_options,
        .run = run_explain,
        .path = "explain",
    },
    { 0 },
};
