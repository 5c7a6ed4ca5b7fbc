/* Generated passwords are told once, so nothing here may lose them: their file is opened before the
 * import, is never one that exists, and standard output stands in if writing it fails. */
#include "adminsrv/ctl/commands/access/user_import.h"

#include <inttypes.h>

#include "adminsrv/ctl/base/input.h"
#include "adminsrv/ctl/base/output.h"
#include "adminsrv/ctl/base/print.h"
#include "adminsrv/ctl/commands/base/import_report.h"
#include "adminsrv/ctl/rest/request.h"
#include "common/base/clock.h"
#include "common/platform/file.h"

enum { PROGRESS_EVERY_MS = 2000 };

static void tell_progress(struct json_object *data)
{
    static int64_t next_ms;
    if (clock_monotonic_ms() < next_ms && ctl_number(data, "done") < ctl_number(data, "total"))
        return;
    next_ms = clock_monotonic_ms() + PROGRESS_EVERY_MS;
    ctl_warn("%" PRId64 " of %" PRId64 " passwords hashed", ctl_number(data, "done"),
             ctl_number(data, "total"));
}

static bool write_passwords(struct ctl_output *output, struct bytes passwords, struct fault *fault)
{
    ctl_output_write(output, passwords);
    return ctl_output_close(output, true, fault);
}

static bool save_passwords(struct ctl_call *call, struct ctl_output *output, struct bytes passwords)
{
    bool is_file = strcmp(output->path, "-") != 0;
    if (write_passwords(output, passwords, &call->fault))
        return true;
    struct fault ignored;
    if (is_file && ctl_output_open(output, "-", &ignored))
        write_passwords(output, passwords, &ignored);
    return fault_within(&call->fault, "the users were imported, but their passwords %s: ",
                        is_file ? "went to standard output" : "are lost");
}

static void print_report(const struct ctl_call *call, struct json_object *report, bool output_taken)
{
    struct json_object *counts = jsonx_get(jsonx_get(report, "sections"), "users");
    if (output_taken) {
        ctl_warn("%s users added, %s changed, %s unchanged", ctl_text(counts, "added"),
                 ctl_text(counts, "changed"), ctl_text(counts, "unchanged"));
        return;
    }
    struct buf attributes = { 0 };
    ctl_format_field(&attributes, report, "attributes");
    ctl_say("Attributes: %.*s", BYTES_ARG(attributes));
    ctl_say("Generated passwords: %s", ctl_text(report, "generated"));
    ctl_print_import_report(call, report);
    buf_deinit(&attributes);
}

static bool import(struct ctl_call *call, struct bytes file, const char *passwords_path)
{
    struct ctl_output output;
    struct json_object *report = NULL;
    if (!ctl_output_open(&output, passwords_path, &call->fault))
        return false;
    const char *path = ctl_given(call, "dry-run") ? "import/users?dryRun=true" : "import/users";
    bool imported = ctl_request_csv_import(call, path, file, tell_progress, &report);
    struct bytes passwords = jsonx_bytes(jsonx_get(report, "passwords"));
    bool to_file = strcmp(passwords_path, "-") != 0;
    bool saves = passwords.len && (to_file || !call->json);
    if (saves)
        imported = save_passwords(call, &output, passwords);
    else
        ctl_output_close(&output, false, &call->fault);
    if (saves && to_file)
        jsonx_set_text(report, "passwords", "");
    if (imported && call->json)
        ctl_print_json(report);
    else if (imported)
        print_report(call, report, saves && !to_file);
    json_object_put(report);
    return imported;
}

bool ctl_run_user_import(struct ctl_call *call)
{
    const char *path = ctl_given(call, "passwords") ? ctl_text(call->options, "passwords") : "-";
    if (strcmp(path, "-") != 0 && file_exists(path))
        return ctl_fail(call, "--passwords: %s exists, and may hold the only copy of others", path);
    struct buf file = { 0 };
    bool ok = ctl_read_file(call, call->operands[0], &file) && import(call, buf_bytes(&file), path);
    buf_deinit(&file);
    return ok;
}

const struct ctl_option ctl_user_import_options[] = {
    { "--passwords FILE", CTL_TEXT, NULL, "a new file for the generated ones (default: output)" },
    { "--dry-run", CTL_SWITCH, NULL, "only report what would change" },
    { CTL_IF_MATCH_OPTION },
    { 0 },
};
