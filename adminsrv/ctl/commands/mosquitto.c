/* elxmqttctl import mosquitto */

#include <stdio.h>

#include "adminsrv/ctl/base/input.h"
#include "adminsrv/ctl/base/print.h"
#include "adminsrv/ctl/commands/table.h"
#include "adminsrv/ctl/commands/transfer.h"
#include "adminsrv/ctl/mosquitto/files.h"
#include "adminsrv/ctl/mosquitto/retained.h"
#include "adminsrv/ctl/rest/request.h"
#include "common/base/mem.h"

/* The kinds of note, in the order in which they are printed. */
static const struct {
    const char *kind;
    const char *title;
} headings[] = {
    { "imported", "Imported" },    { "changed", "Imported, with another meaning" },
    { "skipped", "Not imported" }, { "warning", "Warnings" },
    { "error", "Not understood" },
};

static bool is_kind(struct json_object *note, const char *kind)
{
    return strcmp(ctl_text(note, "kind"), kind) == 0;
}

static size_t count_kind(struct json_object *report, const char *kind)
{
    struct json_object *notes = jsonx_get(report, "notes");
    size_t count = 0;
    for (size_t i = 0; i < ctl_length(notes); i++)
        count += is_kind(json_object_array_get_idx(notes, i), kind);
    return count;
}

/* adminsrv knows three of the files only by their keys in the request. */
static void name_files(struct json_object *report, struct json_object *paths)
{
    struct json_object *notes = jsonx_get(report, "notes");
    for (size_t i = 0; i < ctl_length(notes); i++) {
        struct json_object *note = json_object_array_get_idx(notes, i);
        struct json_object *path = jsonx_get(paths, ctl_text(note, "file"));
        jsonx_set(note, "file", json_object_get(path ? path : jsonx_get(note, "file")));
    }
}

static void print_note(struct json_object *note)
{
    const char *text = ctl_text(note, "text");
    long long line = ctl_number(note, "line");
    if (line)
        ctl_say("  %s:%lld: %s%s%s", ctl_text(note, "file"), line, text, *text ? " -- " : "",
                ctl_text(note, "message"));
    else
        ctl_say("  %s", ctl_text(note, "message"));
}

static void print_notes(struct json_object *report)
{
    struct json_object *notes = jsonx_get(report, "notes");
    for (size_t h = 0; h < ARRAY_LEN(headings); h++) {
        if (count_kind(report, headings[h].kind))
            (void)printf("\n%s:\n", headings[h].title);
        for (size_t i = 0; i < ctl_length(notes); i++) {
            if (is_kind(json_object_array_get_idx(notes, i), headings[h].kind))
                print_note(json_object_array_get_idx(notes, i));
        }
    }
    if (ctl_number(report, "notesOmitted"))
        ctl_say("%lld further notes are left out.", (long long)ctl_number(report, "notesOmitted"));
}

static void print_config(struct json_object *config)
{
    (void)printf("\nOnce Mosquitto has stopped, put these in config.json and restart:\n");
    int left = json_object_object_length(config);
    json_object_object_foreach (config, key, value) {
        ctl_say("  \"%s\": %s%s", key, (const char *)jsonx_print(value).ptr, --left ? "," : "");
    }
}

static void print_report(const struct ctl_call *call, struct json_object *report)
{
    ctl_print_sections(call, jsonx_get(report, "sections"));
    print_notes(report);
    print_config(jsonx_get(report, "configJson"));
    (void)printf("\n");
    struct json_object *retained = jsonx_get(report, "retained");
    if (retained)
        ctl_say("Retained messages: %s", ctl_text(retained, "message"));
    if (ctl_number(retained, "kept"))
        ctl_say("%lld of them have a retained message here already, which stays unless you say "
                "--overwrite.",
                (long long)ctl_number(retained, "kept"));
    if (!ctl_true(report, "applied"))
        ctl_say("Nothing was changed.");
    if (ctl_given(call, "dry-run"))
        ctl_print_preview_tag(report);
}

/* If lines stop the import, a dry run follows, since only its report lists them all. */
static bool send_files(struct ctl_call *call, struct json_object *body, struct json_object **report)
{
    jsonx_set_bool(body, "skipInvalid", ctl_given(call, "skip-invalid"));
    jsonx_set_bool(body, "overwrite", ctl_given(call, "overwrite"));
    jsonx_set_bool(body, "dryRun", ctl_given(call, "dry-run"));
    if (ctl_request_import(call, "import/mosquitto", body, report))
        return true;
    struct fault refusal = call->fault;
    jsonx_set_bool(body, "dryRun", true);
    if (refusal.code == FAULT_INVALID_INPUT &&
        ctl_request(call, "POST", "import/mosquitto", body, report) && count_kind(*report, "error"))
        return true;
    call->fault = refusal;
    return false;
}

/* Not finding a Mosquitto that nobody pointed to is no failure: it may have been stopped. */
static bool check_retained(struct ctl_call *call, struct json_object *retained)
{
    const char *state = ctl_text(retained, "state");
    bool asked_for = ctl_given(call, "from") || ctl_given(call, "username") ||
                     ctl_given(call, "tls") || ctl_given(call, "cafile");
    if (!retained || strcmp(state, "complete") == 0 ||
        (strcmp(state, "unreachable") == 0 && !asked_for))
        return true;
    return ctl_fail(call, "the retained messages are not known to be whole (%s)", state);
}

static bool finish(struct ctl_call *call, struct json_object *report)
{
    size_t errors = count_kind(report, "error");
    bool served =
        errors || ctl_given(call, "no-retained") || ctl_mosquitto_copy_retained(call, report);
    if (!served)
        json_object_object_del(report, "retained");
    if (call->json)
        ctl_print_json(report);
    else
        print_report(call, report);
    if (errors)
        return ctl_fail(
            call,
            "some lines are not understood: mend them, or leave them out with --skip-invalid");
    return served && check_retained(call, jsonx_get(report, "retained"));
}

static bool run_import(struct ctl_call *call)
{
    struct json_object *body = json_object_new_object();
    struct json_object *paths = json_object_new_object();
    struct json_object *report = NULL;
    bool done =
        ctl_mosquitto_gather(call, body, paths) &&
        (!ctl_given(call, "username") || ctl_read_secret(call, call->options, "password", false)) &&
        send_files(call, body, &report);
    if (done) {
        name_files(report, paths);
        done = finish(call, report);
    }
    json_object_put(report);
    json_object_put(paths);
    json_object_put(body);
    return done;
}

static const struct ctl_option options[] = {
    { "--dry-run", CTL_SWITCH, NULL, "only report what would come over" },
    { CTL_IF_MATCH_OPTION },
    { "--skip-invalid", CTL_SWITCH, NULL, "leave out lines that are not understood" },
    { "--overwrite", CTL_SWITCH, NULL, "replace users, bridges and retained messages that exist" },
    { "--password-file FILE", CTL_TEXT, NULL, "in place of the configuration's password_file" },
    { "--acl-file FILE", CTL_TEXT, NULL, "in place of its acl_file" },
    { "--include-dir DIR", CTL_TEXT, NULL, "in place of its include_dir" },
    { "--no-retained", CTL_SWITCH, NULL, "do not copy retained messages" },
    { "--from HOST:PORT", CTL_TEXT, NULL, "where Mosquitto runs (default: its first listener)" },
    { "--username NAME", CTL_TEXT, NULL, "log in there; the password is asked for, or piped in" },
    { "--tls", CTL_SWITCH, NULL, "connect there with TLS" },
    { "--cafile FILE", CTL_TEXT, NULL, "the same, trusting this authority" },
    { 0 },
};

const struct ctl_command ctl_mosquitto_commands[] = {
    {
        .name = "import mosquitto",
        .operands = "CONFIG",
        .summary = "Take over Mosquitto's users, rights, bridges and retained messages",
        .example = "import mosquitto /etc/mosquitto/mosquitto.conf --dry-run",
        .options = options,
        .run = run_import,
    },
    { 0 },
};
