/* elxmqttctl import mosquitto */

#include <stdio.h>

#include "adminsrv/ctl/base/input.h"
#include "adminsrv/ctl/base/print.h"
#include "adminsrv/ctl/commands/base/import_report.h"
#include "adminsrv/ctl/commands/transfer/tables.h"
#include "adminsrv/ctl/mosquitto/files.h"
#include "adminsrv/ctl/mosquitto/paths.h"
#include "adminsrv/ctl/mosquitto/retained.h"
#include "adminsrv/ctl/mosquitto/switch_over.h"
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

/* adminsrv knows the main files only by their keys in the request. */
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
        ctl_say("  %s%s%s", text, *text ? " -- " : "", ctl_text(note, "message"));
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

/* What a switch-over counts, and what it means there that something was kept. */
static const struct {
    const char *key;
    const char *title;
    const char *kept;
} moved[] = {
    { "retained", "Retained messages", "newer here" },
    { "sessions", "Sessions", "here already, and left as they are" },
    { "subscriptions", "Subscriptions", "" },
    { "queued", "Queued messages", "left out, as their sessions or bridges were" },
};

static void print_switch_over(struct json_object *outcome, struct json_object *bridges)
{
    const char *database = ctl_text(outcome, "database");
    if (strcmp(database, "none") == 0)
        ctl_say("No database was read, so no sessions, queues or retained messages came over.");
    else if (strcmp(database, "autosave") == 0)
        ctl_say("Mosquitto saved nothing when it stopped: what came after %s is missing.",
                ctl_text(outcome, "savedAt"));
    for (size_t i = 0; strcmp(database, "none") != 0 && i < ARRAY_LEN(moved); i++) {
        struct json_object *counts = jsonx_get(outcome, moved[i].key);
        if (!counts)
            continue;
        (void)printf("%s: %lld taken over", moved[i].title,
                     (long long)ctl_number(counts, "copied"));
        if (ctl_number(counts, "kept"))
            (void)printf(", %lld %s", (long long)ctl_number(counts, "kept"), moved[i].kept);
        if (ctl_number(counts, "failed"))
            (void)printf(", %lld refused", (long long)ctl_number(counts, "failed"));
        (void)printf(".\n");
    }
    for (size_t i = 0; i < ctl_length(bridges); i++) {
        struct json_object *bridge = json_object_array_get_idx(bridges, i);
        if (ctl_true(bridge, "started"))
            ctl_say("The bridge %s is enabled now.", ctl_text(bridge, "name"));
    }
}

static void print_next_step(struct json_object *report)
{
    if (!jsonx_get(report, "database"))
        ctl_say("Mosquitto keeps no database, so its sessions and queues end when it stops. To "
                "keep them, first set persistence true and a persistence_location, and reload it.");
    ctl_say("To move, stop Mosquitto and run this with --switch-over.");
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
    if (jsonx_get(report, "switchOver"))
        print_switch_over(jsonx_get(report, "switchOver"), jsonx_get(report, "bridges"));
    else if (!ctl_given(call, "switch-over"))
        print_next_step(report);
    if (!ctl_true(report, "applied"))
        ctl_say("Nothing was changed.");
    if (ctl_given(call, "dry-run"))
        ctl_print_preview_tag(report);
}

static bool preview(struct ctl_call *call, struct json_object *body, struct json_object **report)
{
    jsonx_set_bool(body, "dryRun", true);
    return ctl_request(call, "POST", "import/mosquitto", body, report);
}

/* If lines stop the import, a dry run follows, since only its report lists them all. */
static bool send_files(struct ctl_call *call, struct json_object *body, struct json_object **report)
{
    jsonx_set_bool(body, "dryRun", ctl_given(call, "dry-run"));
    if (ctl_request_import(call, "import/mosquitto", body, report))
        return true;
    struct fault refusal = call->fault;
    if (refusal.code == FAULT_INVALID_INPUT && preview(call, body, report) &&
        count_kind(*report, "error"))
        return true;
    call->fault = refusal;
    return false;
}

/* The configuration says where Mosquitto listens and keeps its database. */
static bool prepare_switch_over(struct ctl_call *call, struct json_object *body,
                                struct ctl_saved *saved)
{
    struct json_object *report = NULL;
    bool ready = preview(call, body, &report) &&
                 (count_kind(report, "error") || ctl_switch_over_prepare(call, report, saved));
    json_object_put(report);
    return ready;
}

static bool check_switch_over(struct ctl_call *call, struct json_object *outcome)
{
    for (size_t i = 0; i < ARRAY_LEN(moved); i++) {
        if (ctl_number(jsonx_get(outcome, moved[i].key), "failed"))
            return ctl_fail(call, "some of what Mosquitto had saved was refused, as listed above");
    }
    return strcmp(ctl_text(outcome, "database"), "autosave") != 0 ||
           ctl_fail(call, "Mosquitto's database is not known to be whole");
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

static bool finish(struct ctl_call *call, const struct ctl_saved *saved, struct json_object *report)
{
    size_t errors = count_kind(report, "error");
    bool served =
        errors || (ctl_given(call, "switch-over") ? ctl_switch_over(call, saved, report)
                                                  : ctl_given(call, "no-retained") ||
                                                        ctl_mosquitto_copy_retained(call, report));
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
    return served && check_retained(call, jsonx_get(report, "retained")) &&
           check_switch_over(call, jsonx_get(report, "switchOver"));
}

static bool check_options(struct ctl_call *call)
{
    bool switches = ctl_given(call, "switch-over");
    if (switches && ctl_given(call, "dry-run"))
        return ctl_misuse(call, "do the dry run without --switch-over, while Mosquitto still runs");
    if (switches && ctl_given(call, "relocate") && !ctl_given(call, "from"))
        return ctl_misuse(call,
                          "a container's ports may have other numbers here: add --from HOST:PORT, "
                          "where devices reached Mosquitto, to make sure that it has stopped");
    return switches ||
           !(ctl_given(call, "database") || ctl_given(call, "no-database") ||
             ctl_given(call, "killed")) ||
           ctl_misuse(call, "only --switch-over reads the database");
}

/* adminsrv knows the file by its key, with which the message starts. */
static void name_file_of_fault(struct ctl_call *call, struct json_object *paths)
{
    json_object_object_foreach (paths, key, path) {
        size_t len = strlen(key);
        if (strncmp(call->fault.message, key, len) == 0 && call->fault.message[len] == ':') {
            fault_format(&call->fault, call->fault.code, "%s%s", json_object_get_string(path),
                         call->fault.message + len);
            return;
        }
    }
}

static bool run_import(struct ctl_call *call)
{
    struct json_object *body = json_object_new_object();
    struct json_object *paths = json_object_new_object();
    struct json_object *report = NULL;
    struct ctl_saved saved = { 0 };
    jsonx_set_bool(body, "skipInvalid", ctl_given(call, "skip-invalid"));
    jsonx_set_bool(body, "overwrite", ctl_given(call, "overwrite"));
    bool done = check_options(call) && ctl_mosquitto_gather(call, body, paths) &&
                (ctl_given(call, "switch-over")
                     ? prepare_switch_over(call, body, &saved)
                     : !ctl_given(call, "username") ||
                           ctl_read_secret(call, call->options, "password", false)) &&
                send_files(call, body, &report);
    if (done) {
        ctl_mosquitto_locate_certificates(call, report);
        name_files(report, paths);
        done = finish(call, &saved, report);
    } else {
        name_file_of_fault(call, paths);
    }
    ctl_saved_deinit(&saved);
    json_object_put(report);
    json_object_put(paths);
    json_object_put(body);
    return done;
}

static const struct ctl_option options[] = {
    { "--dry-run", CTL_SWITCH, NULL, "only report what would come over" },
    { "--switch-over", CTL_SWITCH, NULL,
      "Mosquitto has stopped: take its sessions, enable bridges" },
    { CTL_IF_MATCH_OPTION },
    { "--skip-invalid", CTL_SWITCH, NULL, "leave out lines that are not understood" },
    { "--overwrite", CTL_SWITCH, NULL, "replace what exists here under the same name" },
    { "--relocate FROM=TO", CTL_TEXTS, NULL, "its paths under FROM lie under TO; may be repeated" },
    { "--password-file FILE", CTL_TEXT, NULL, "in place of the configuration's password_file" },
    { "--acl-file FILE", CTL_TEXT, NULL, "in place of its acl_file" },
    { "--include-dir DIR", CTL_TEXT, NULL, "in place of its include_dir" },
    { "--dynamic-security FILE", CTL_TEXT, NULL, "in place of its dynamic-security.json" },
    { "--database FILE", CTL_TEXT, NULL, "in place of its mosquitto.db" },
    { "--no-database", CTL_SWITCH, NULL, "switch over without that" },
    { "--killed", CTL_SWITCH, NULL, "it ended without saving that: use its last autosave" },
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
        .summary = "Take over Mosquitto's users, rights, bridges, messages and sessions",
        .example = "import mosquitto /etc/mosquitto/mosquitto.conf --dry-run",
        .options = options,
        .run = run_import,
    },
    { 0 },
};
