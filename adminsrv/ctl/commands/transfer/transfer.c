/* Export, import and backup. */
#include <uv.h>

#include "adminsrv/ctl/base/input.h"
#include "adminsrv/ctl/base/output.h"
#include "adminsrv/ctl/base/print.h"
#include "adminsrv/ctl/commands/base/import_report.h"
#include "adminsrv/ctl/commands/transfer/restore.h"
#include "adminsrv/ctl/commands/transfer/tables.h"
#include "adminsrv/ctl/rest/request.h"

static bool write_output(void *output, struct bytes data)
{
    return ctl_output_write(output, data);
}

static bool run_download(struct ctl_call *call)
{
    struct ctl_output output;
    if (!ctl_output_open(&output, call->operand_count ? call->operands[0] : "-", &call->fault))
        return false;
    bool received = ctl_request_body(call, call->command->path, write_output, &output);
    return ctl_output_close(&output, received, &call->fault);
}

static bool run_backup(struct ctl_call *call)
{
    if (strcmp(call->operands[0], "-") == 0 && uv_guess_handle(1) == UV_TTY)
        return ctl_misuse(call, "a backup is binary: name a file, or redirect the output");
    return run_download(call);
}

static bool run_import(struct ctl_call *call)
{
    struct buf path = { 0 };
    buf_printf(&path, "import?mode=%s&dryRun=%s", ctl_given(call, "replace") ? "replace" : "merge",
               ctl_given(call, "dry-run") ? "true" : "false");
    struct json_object *document = ctl_read_json(call, call->operands[0]);
    struct json_object *report = NULL;
    bool ok = document && ctl_request_import(call, (const char *)path.ptr, document, &report);
    if (ok && call->json)
        ctl_print_json(report);
    else if (ok)
        ctl_print_import_report(call, report);
    json_object_put(report);
    json_object_put(document);
    buf_deinit(&path);
    return ok;
}

static const struct ctl_option import_options[] = {
    { "--replace", CTL_SWITCH, NULL, "also remove what the file lacks (default: merge)" },
    { "--dry-run", CTL_SWITCH, NULL, "only report what would change" },
    { CTL_IF_MATCH_OPTION },
    { 0 },
};

static const struct ctl_option backup_options[] = {
    { "--history", CTL_SWITCH, "history", "with the history of messages" },
    { 0 },
};

const struct ctl_command ctl_transfer_commands[] = {
    {
        .name = "export",
        .operands = "[FILE]",
        .summary = "Save users, rules and settings as JSON, secrets included",
        .example = "export users.json",
        .run = run_download,
        .path = "export",
    },
    {
        .name = "import",
        .operands = "FILE",
        .summary = "Load an export, all or nothing (see also: import mosquitto)",
        .example = "import users.json --dry-run",
        .options = import_options,
        .run = run_import,
    },
    {
        .name = "backup",
        .operands = "FILE",
        .summary = "Save all state as a tar, while the broker runs",
        .example = "backup broker.tar",
        .options = backup_options,
        .run = run_backup,
        .path = "backup",
    },
    {
        .name = "restore",
        .operands = "FILE DIR",
        .summary = "Unpack a backup into a directory that holds no broker yet",
        .example = "restore broker.tar /srv/mqtt",
        .run = ctl_run_restore,
    },
    { 0 },
};
