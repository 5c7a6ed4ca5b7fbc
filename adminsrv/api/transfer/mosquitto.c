/* /api/import/mosquitto: lays what Mosquitto's files say over what is here. What exists and differs
 * stays, with a note, unless the request says to overwrite it. */
#include "adminsrv/mosquitto/mosquitto.h"
#include "adminsrv/api/base/audit.h"
#include "adminsrv/api/base/preview.h"
#include "adminsrv/api/base/tally.h"
#include "adminsrv/api/transfer/routes.h"
#include "adminsrv/base/app.h"
#include "adminsrv/mosquitto/acl.h"
#include "adminsrv/mosquitto/config.h"
#include "adminsrv/mosquitto/dynamic_security.h"
#include "adminsrv/mosquitto/kind.h"
#include "adminsrv/mosquitto/passwords.h"
#include "adminsrv/mosquitto/text.h"
#include "adminsrv/mosquitto/users.h"
#include "adminsrv/state/transaction.h"
#include "common/base/mem.h"
#include "proto-ipc/model/base/chosen.h"
#include "proto-ipc/model/bridge.h"

static const struct mosq_line whole_config = { .file = "config" };

/* The texts that a request may have. */
static const struct {
    const char *key;
    enum mosq_kind kind;
} texts[] = {
    { "config", MOSQ_CONFIG },
    { "passwordFile", MOSQ_PASSWORDS },
    { "aclFile", MOSQ_ACL },
    { "dynamicSecurity", MOSQ_DYNAMIC_SECURITY },
};

static bool check_kinds(struct json_object *body, struct fault *fault)
{
    for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
        const char *key = texts[i].key;
        if (!adm_mosq_check_kind(key, jsonx_bytes(jsonx_get(body, key)), texts[i].kind, fault))
            return false;
    }
    return true;
}

static bool check_includes(struct json_object *includes, struct fault *fault)
{
    for (size_t i = 0; includes && i < json_object_array_length(includes); i++) {
        struct json_object *file = json_object_array_get_idx(includes, i);
        const char *text = NULL;
        if (!jsonx_expect(file, json_type_object, "", fault))
            return fault_within(fault, "includes[%zu]", i);
        if (!jsonx_require(file, "name", fault) || !jsonx_read_text(file, "name", &text, fault) ||
            !jsonx_require(file, "text", fault) || !jsonx_read_text(file, "text", &text, fault))
            return fault_within(fault, "includes[%zu].", i);
        if (!adm_mosq_check_kind(json_object_get_string(jsonx_get(file, "name")), bytes_str(text),
                                 MOSQ_CONFIG, fault))
            return fault_within(fault, "includes: ");
    }
    return true;
}

static bool read_request(struct json_object *body, struct mosq_import *import, struct fault *fault)
{
    static const char *const keys[] = { "passwordFile",    "aclFile", "config",      "includes",
                                        "files",           "dryRun",  "skipInvalid", "overwrite",
                                        "dynamicSecurity", NULL };
    if (!jsonx_expect(body, json_type_object, "body", fault) ||
        !jsonx_check_keys(body, keys, fault) || !check_kinds(body, fault) ||
        !jsonx_read_text(body, "dynamicSecurity", &import->dynamic_security, fault) ||
        !jsonx_read_text(body, "passwordFile", &import->password_file, fault) ||
        !jsonx_read_text(body, "aclFile", &import->acl_file, fault) ||
        !jsonx_read_text(body, "config", &import->config, fault) ||
        !jsonx_read_array(body, "includes", &import->includes, fault) ||
        !check_includes(import->includes, fault) ||
        !jsonx_read_object(body, "files", &import->files, fault) ||
        !jsonx_read_bool(body, "dryRun", &import->dry_run, fault) ||
        !jsonx_read_bool(body, "skipInvalid", &import->skip_invalid, fault) ||
        !jsonx_read_bool(body, "overwrite", &import->overwrite, fault))
        return false;
    /* An empty ACL or password file refuses everybody, but an empty configuration says nothing. */
    if (import->config && !*import->config)
        import->config = NULL;
    return import->password_file || import->acl_file || import->dynamic_security ||
           import->config || import->includes ||
           fault_set(fault, FAULT_INVALID_INPUT,
                     "body: needs the text of config, passwordFile, aclFile or dynamicSecurity");
}

static void count_user(struct mosq_import *import, enum adm_effect effect, struct bytes name)
{
    adm_tally(import->report, "users", effect, name);
}

static bool import_users(struct adm_change *change, struct mosq_import *import, struct fault *fault)
{
    adm_tally_begin(import->report, "users");
    if (!adm_mosq_import_users(import, change, count_user, fault))
        return false;
    if (import->dynamic_security)
        adm_tally_section(import->report, "groups", change, SECTION_GROUPS);
    return true;
}

static bool import_settings(struct adm_change *change, struct mosq_import *import,
                            struct fault *fault)
{
    struct json_object *settings = adm_change_json(change, SECTION_BROKER);
    jsonx_merge(settings, import->settings);
    jsonx_set_text(settings, "takeover", "anyUser");
    adm_mosq_note(import, MOSQ_IMPORTED, &whole_config,
                  "takeover is anyUser: as in Mosquitto, any user may take over a client id");
    adm_mosq_import_rule_lists(import, change, settings);
    bool imported = adm_change_set(change, SECTION_BROKER, settings, "settings.broker", fault);
    json_object_put(settings);
    adm_tally_section(import->report, "settings", change, SECTION_BROKER);
    return imported;
}

/* Whether it is enabled is for the switch-over to say. */
static bool is_same_bridge(struct json_object *old, struct json_object *bridge)
{
    struct json_object *present = chosen_with_defaults(&bridge_schema, old);
    jsonx_set_bool(present, "enabled", false);
    return schema_same_output(present, chosen_with_defaults(&bridge_schema, bridge));
}

static void import_bridge(struct mosq_import *import, struct json_object *bridges,
                          struct json_object *entry)
{
    struct json_object *bridge = jsonx_get(entry, "bridge");
    struct json_object *name = jsonx_get(bridge, "name");
    struct mosq_line line = {
        .file = json_object_get_string(jsonx_get(entry, "file")),
        .number = (size_t)json_object_get_int64(jsonx_get(entry, "line")),
        .shown = jsonx_bytes(name),
    };
    size_t at = 0;
    while (at < json_object_array_length(bridges) &&
           !json_object_equal(name, jsonx_get(json_object_array_get_idx(bridges, at), "name")))
        at++;
    struct json_object *old = json_object_array_get_idx(bridges, at);
    json_object_array_add(jsonx_get(import->report, "bridges"),
                          json_object_get(jsonx_get(entry, "switchOver")));
    if (old && is_same_bridge(old, bridge))
        return;
    if (old && !import->overwrite) {
        adm_mosq_note(import, MOSQ_SKIPPED, &line,
                      "a bridge of this name exists and differs; it stays as it is unless you "
                      "choose to overwrite");
        return;
    }
    json_object_array_put_idx(bridges, at, json_object_get(bridge));
    adm_mosq_note(import, MOSQ_CHANGED, &line,
                  "%s disabled, or it would take Mosquitto's session at the peer; once Mosquitto "
                  "has stopped, enable it, as elxmqttctl's --switch-over does",
                  old ? "replaces the bridge of this name, and is" : "the bridge comes in");
}

static bool import_bridges(struct adm_change *change, struct mosq_import *import,
                           struct fault *fault)
{
    struct json_object *bridges = adm_change_json(change, SECTION_BRIDGES);
    json_object_object_foreach (import->bridges, name, entry) {
        (void)name;
        import_bridge(import, bridges, entry);
    }
    bool imported = adm_change_set(change, SECTION_BRIDGES, bridges, "bridges", fault);
    json_object_put(bridges);
    adm_tally_section(import->report, "bridges", change, SECTION_BRIDGES);
    return imported;
}

struct exchange {
    const struct adm_request *request;
    struct adm_reply *reply;
    struct mosq_import *import;
    size_t notes_omitted; /* before the edit */
    struct json_object *mark;
};

/* skipInvalid is no part of it: a dry run reports what the other lines do either way. */
static bool check_preview(const struct adm_change *change, const struct exchange *exchange,
                          struct fault *fault)
{
    static const char *const keys[] = { "passwordFile", "aclFile",  "dynamicSecurity",
                                        "config",       "includes", "files" };
    struct json_object *input = json_object_new_array();
    json_object_array_add(input, json_object_new_boolean(exchange->import->overwrite));
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        json_object_array_add(input, json_object_get(jsonx_get(exchange->request->body, keys[i])));
    return adm_preview_check(exchange->request, exchange->reply, change, input, fault);
}

static bool edit(struct adm_change *change, void *context, struct fault *fault)
{
    struct exchange *exchange = context;
    struct mosq_import *import = exchange->import;
    adm_tally_rewind(import->report, &exchange->mark);
    import->notes_omitted = exchange->notes_omitted;
    change->dry_run = import->dry_run;
    if (!check_preview(change, exchange, fault))
        return false;
    return import_users(change, import, fault) && import_settings(change, import, fault) &&
           import_bridges(change, import, fault);
}

static bool run(struct adm_request *request, struct adm_reply *reply, struct mosq_import *import,
                struct fault *fault)
{
    if (!read_request(request->body, import, fault))
        return false;
    adm_mosq_read_config(import);
    if (!adm_mosq_read_dynamic_security(import, fault))
        return false;
    adm_mosq_read_passwords(import);
    adm_mosq_read_acl(import);
    if (import->errors && !import->dry_run)
        return fault_set(fault, FAULT_INVALID_INPUT,
                         "%s (bad lines: %zu; dryRun lists them, skipInvalid leaves them out)",
                         import->first_error.message, import->errors);
    struct exchange exchange = { request, reply, import, .notes_omitted = import->notes_omitted };
    bool changed = adm_state_change(request->app->state, edit, &exchange, fault);
    json_object_put(exchange.mark);
    if (!changed)
        return false;
    if (!import->dry_run)
        adm_audit(request, REASON_IMPORTED, "from Mosquitto: %zu users and %d bridges read",
                  BUF_COUNT(&import->accounts, struct mosq_account),
                  json_object_object_length(import->bridges));
    return true;
}

static bool import_mosquitto(struct adm_request *request, struct adm_reply *reply,
                             struct fault *fault)
{
    struct mosq_import import = {
        .groups = json_object_new_array(),
        .clients = json_object_new_object(),
        .settings = json_object_new_object(),
        .bridges = json_object_new_object(),
        .report = json_object_new_object(),
    };
    reply->json = import.report;
    jsonx_set(import.report, "notes", json_object_new_array());
    jsonx_set(import.report, "bridges", json_object_new_array());
    import.config_json = jsonx_set(import.report, "configJson", json_object_new_object());

    bool done = run(request, reply, &import, fault);
    jsonx_set_bool(import.report, "dryRun", import.dry_run);
    jsonx_set_bool(import.report, "applied", !import.dry_run);
    jsonx_set_int(import.report, "notesOmitted", (int64_t)import.notes_omitted);
    buf_deinit(&import.rules);
    buf_deinit(&import.accounts);
    json_object_put(import.groups);
    json_object_put(import.clients);
    json_object_put(import.anonymous_acl);
    json_object_put(import.bridges);
    json_object_put(import.settings);
    return done;
}

const struct adm_route adm_mosquitto_routes[] = {
    { "POST", "/api/import/mosquitto", ADM_ROLE_ADMIN, ADM_BODY_LARGE, import_mosquitto },
    { 0 },
};
