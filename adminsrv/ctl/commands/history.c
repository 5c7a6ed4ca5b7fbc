/* Past messages, or one number in them, as a table, as JSON or as CSV. */
#include <inttypes.h>

#include "adminsrv/ctl/base/print.h"
#include "adminsrv/ctl/commands/table.h"
#include "adminsrv/ctl/rest/request.h"
#include "adminsrv/ctl/rest/runners.h"

enum { PAGE_SIZE = 1000, WHOLE_PAYLOAD = 256 << 20 };

static const struct ctl_column message_columns[] = {
    { "TIME", "time" },
    { "TOPIC", "topic" },
    { "PAYLOAD", "payload" },
    { 0 },
};

static const struct ctl_column point_columns[] = {
    { "TIME", "time" }, { "COUNT", "count" }, { "MIN", "min" },
    { "MEAN", "mean" }, { "MAX", "max" },     { 0 },
};

/* Prints the items of every page. */
static bool print_pages(struct ctl_call *call, int64_t limit)
{
    struct ctl_table table = { .columns = call->command->columns, .json = call->json };
    int64_t damaged_files = 0;
    for (bool more = true; more && limit > 0;) {
        struct json_object *reply = NULL;
        jsonx_set_int(call->fields, "limit", limit < PAGE_SIZE ? limit : PAGE_SIZE);
        if (!ctl_request(call, "GET", call->command->path, NULL, &reply))
            return false;
        struct json_object *items = jsonx_get(reply, "items");
        ctl_table_add(&table, items);
        limit -= (int64_t)ctl_length(items);
        damaged_files += ctl_number(reply, "damagedFiles");
        more = jsonx_get(reply, "next") != NULL;
        jsonx_set_text(call->fields, "cursor", ctl_text(reply, "next"));
        json_object_put(reply);
    }
    ctl_table_end(&table);
    return !damaged_files ||
           ctl_fail(call, "a file of the history is damaged, so messages may be missing");
}

static bool run_history(struct ctl_call *call)
{
    if (call->operand_count)
        jsonx_set(call->fields, "filter", json_object_new_string(call->operands[0]));
    jsonx_set_text(call->fields, "order", ctl_given(call, "newest") ? "newest" : "oldest");
    if (call->json)
        jsonx_set_int(call->fields, "maxPayload", WHOLE_PAYLOAD);
    return print_pages(call,
                       ctl_given(call, "limit") ? ctl_number(call->options, "limit") : INT64_MAX);
}

static bool run_series(struct ctl_call *call)
{
    jsonx_set(call->fields, "filter", json_object_new_string(call->operands[0]));
    return print_pages(call, INT64_MAX);
}

#define FROM_OPTION "--from TIME", CTL_PAST, "from", "such as 2h or 2030-01-31T12:00:00Z"
#define TO_OPTION "--to TIME", CTL_PAST, "to", "the same, for the other end"

static const struct ctl_option history_options[] = {
    { FROM_OPTION },
    { TO_OPTION },
    { "--newest", CTL_SWITCH, NULL, "the newest first" },
    { CTL_SEARCH_OPTION },
    { CTL_LIMIT_OPTION },
    { 0 },
};

static const struct ctl_option series_options[] = {
    { "--field NAME", CTL_TEXT, "field", "the JSON member (default: a bare number)" },
    { "--points N", CTL_NUMBER, "points", "in N equal steps (default: 300)" },
    { FROM_OPTION },
    { TO_OPTION },
    { 0 },
};

const struct ctl_command ctl_history_commands[] = {
    {
        .name = "history",
        .operands = "[FILTER]",
        .summary = "Show past messages, the oldest first",
        .example = "history 'room/#' --from 12h",
        .options = history_options,
        .run = run_history,
        .path = "history",
        .columns = message_columns,
    },
    {
        .name = "history series",
        .operands = "FILTER",
        .summary = "Show the minimum, mean and maximum of a number in past messages",
        .example = "history series room/1 --field temp --from 24h --points 24",
        .options = series_options,
        .run = run_series,
        .path = "history/series",
        .columns = point_columns,
    },
    { 0 },
};
