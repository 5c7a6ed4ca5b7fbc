#include "adminsrv/ctl/commands/base/import_report.h"

#include "adminsrv/ctl/base/print.h"

void ctl_print_sections(const struct ctl_call *call, struct json_object *sections)
{
    static const struct ctl_column columns[] = {
        { "SECTION", "section" }, { "ADDED", "added" },         { "CHANGED", "changed" },
        { "REMOVED", "removed" }, { "UNCHANGED", "unchanged" }, { 0 },
    };
    if (!json_object_is_type(sections, json_type_object))
        return;
    struct json_object *rows = json_object_new_array();
    json_object_object_foreach (sections, name, changes) {
        jsonx_set_text(changes, "section", name);
        json_object_array_add(rows, json_object_get(changes));
    }
    ctl_print_table(call, columns, rows);
    json_object_put(rows);
}

void ctl_print_preview_tag(struct json_object *report)
{
    const char *tag = ctl_text(report, "etag");
    if (*tag)
        ctl_say("To import exactly this, put --if-match %.*s in place of --dry-run.",
                (int)strcspn(tag + 1, "\""), tag + 1);
}

void ctl_print_import_report(const struct ctl_call *call, struct json_object *report)
{
    static const struct ctl_column change_columns[] = {
        { "SECTION", "section" },
        { "EFFECT", "effect" },
        { "NAME", "name" },
        { 0 },
    };
    struct json_object *warnings = jsonx_get(report, "warnings");
    struct json_object *changes = jsonx_get(report, "changes");
    ctl_print_sections(call, jsonx_get(report, "sections"));
    if (ctl_length(changes)) {
        ctl_say("%s", "");
        ctl_print_table(call, change_columns, changes);
    }
    for (size_t i = 0; i < ctl_length(warnings); i++)
        ctl_warn("%s", json_object_get_string(json_object_array_get_idx(warnings, i)));
    if (ctl_true(report, "dryRun"))
        ctl_say("Dry run: nothing was changed.");
    ctl_print_preview_tag(report);
}
