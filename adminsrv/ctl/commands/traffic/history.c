/* Past messages, or one number in them, as a table, as JSON or as CSV. */
#include <uv.h>

#include "adminsrv/ctl/base/output.h"
#include "adminsrv/ctl/base/print.h"
#include "adminsrv/ctl/commands/traffic/tables.h"
#include "adminsrv/ctl/rest/request.h"
#include "adminsrv/ctl/rest/runners.h"
#include "common/text/sheet.h"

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

static const char *const message_cells[] = {
    "time", "topic", "payload", "encoding", "qos", "retain", "clientId", "username", NULL,
};
static const char *const point_cells[] = { "time", "count", "min", "mean", "max", NULL };

/* Where the items go: to a CSV file if that has cells, and otherwise to the table. */
struct report {
    struct ctl_table table;
    const char *const *cells;
    struct ctl_output csv;
    bool damaged;
};

/* A NULL item stands for the header. */
static bool write_row(struct report *report, struct json_object *item)
{
    struct buf row = { 0 };
    for (const char *const *cell = report->cells; *cell; cell++) {
        sheet_append_cell(&row, bytes_str(item ? ctl_text(item, *cell) : *cell));
        buf_append(&row, cell[1] ? BYTES(",") : BYTES("\r\n"));
    }
    bool written = ctl_output_write(&report->csv, buf_bytes(&row));
    buf_deinit(&row);
    return written;
}

/* False if the file cannot be written, which closing it reports. */
static bool add_items(struct report *report, struct json_object *items)
{
    bool written = true;
    if (!report->cells)
        ctl_table_add(&report->table, items);
    for (size_t i = 0; report->cells && written && i < ctl_length(items); i++)
        written = write_row(report, json_object_array_get_idx(items, i));
    return written;
}

static bool add_pages(struct ctl_call *call, struct report *report)
{
    int64_t limit = ctl_given(call, "limit") ? ctl_number(call->options, "limit") : INT64_MAX;
    for (bool more = true; more && limit > 0;) {
        struct json_object *reply = NULL;
        jsonx_set_int(call->fields, "limit", limit < PAGE_SIZE ? limit : PAGE_SIZE);
        if (!ctl_request(call, "GET", call->command->path, NULL, &reply))
            return false;
        struct json_object *items = jsonx_get(reply, "items");
        more = add_items(report, items) && jsonx_get(reply, "next");
        limit -= (int64_t)ctl_length(items);
        report->damaged |= ctl_number(reply, "damagedFiles") > 0;
        jsonx_set_text(call->fields, "cursor", ctl_text(reply, "next"));
        json_object_put(reply);
    }
    return true;
}

static bool write_csv(struct ctl_call *call, struct report *report)
{
    const char *path = ctl_text(call->options, "csv");
    if (call->json)
        return ctl_misuse(call, "--csv and --json exclude each other");
    /* CSV has no escapes for the control characters that steer a terminal. */
    if (strcmp(path, "-") == 0 && uv_guess_handle(1) == UV_TTY)
        return ctl_misuse(call, "--csv: name a file, or redirect the output");
    if (!sheet_load(&call->fault) || !ctl_output_open(&report->csv, path, &call->fault))
        return false;
    bool received = !write_row(report, NULL) || add_pages(call, report);
    return ctl_output_close(&report->csv, received, &call->fault);
}

static bool run_report(struct ctl_call *call, const char *const *cells)
{
    struct report report = { .table = { .columns = call->command->columns, .json = call->json },
                             .cells = ctl_given(call, "csv") ? cells : NULL };
    if (call->operand_count)
        jsonx_set(call->fields, "filter", json_object_new_string(call->operands[0]));
    if (!(report.cells ? write_csv(call, &report) : add_pages(call, &report)))
        return false;
    if (!report.cells)
        ctl_table_end(&report.table);
    return !report.damaged ||
           ctl_fail(call, "a file of the history is damaged, so messages may be missing");
}

static bool run_history(struct ctl_call *call)
{
    jsonx_set_text(call->fields, "order", ctl_given(call, "newest") ? "newest" : "oldest");
    if (call->json || ctl_given(call, "csv"))
        jsonx_set_int(call->fields, "maxPayload", WHOLE_PAYLOAD);
    return run_report(call, message_cells);
}

static bool run_series(struct ctl_call *call)
{
    return run_report(call, point_cells);
}

#define CSV_OPTION "--csv FILE", CTL_TEXT, NULL, "write CSV, for a spreadsheet"
#define FROM_OPTION "--from TIME", CTL_PAST, "from", "such as 2h or 2030-01-31T12:00:00Z"
#define TO_OPTION "--to TIME", CTL_PAST, "to", "the same, for the other end"

static const struct ctl_option history_options[] = {
    { FROM_OPTION },
    { TO_OPTION },
    { "--newest", CTL_SWITCH, NULL, "the newest first" },
    { CTL_SEARCH_OPTION },
    { CTL_LIMIT_OPTION },
    { CSV_OPTION },
    { 0 },
};

static const struct ctl_option series_options[] = {
    { "--field NAME", CTL_TEXT, "field", "the JSON member (default: a bare number)" },
    { "--points N", CTL_NUMBER, "points", "in N equal steps (default: 300)" },
    { FROM_OPTION },
    { TO_OPTION },
    { CSV_OPTION },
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
