/* /api/import/mosquitto: lays what Mosquitto's files say over what is here. What exists and differs
 * stays, with a note, unless the request says to overwrite it. */
#include <stdlib.h>

#include "adminsrv/api/audit.h"
#include "adminsrv/api/preview.h"
#include "adminsrv/api/routes.h"
#include "adminsrv/api/tally.h"
#include "adminsrv/base/app.h"
#include "adminsrv/mosquitto/acl.h"
#include "adminsrv/mosquitto/config.h"
#include "adminsrv/mosquitto/listeners.h"
#include "adminsrv/mosquitto/mosquitto.h"
#include "adminsrv/mosquitto/passwords.h"
#include "adminsrv/mosquitto/text.h"
#include "adminsrv/state/transaction.h"
#include "common/access/acl_json.h"
#include "common/base/mem.h"
#include "proto-ipc/model/bridge.h"
#include "proto-ipc/model/chosen.h"

/* For a user who logs in by certificate. Nobody can find a password whose key is all zeros. */
#define NO_PASSWORD \
    "pbkdf2-sha256$1$AAAAAAAAAAAAAAAAAAAAAA==$AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="

static const struct mosq_line whole_config = { .file = "config" };
static const struct mosq_line whole_acl = { .file = "aclFile" };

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
    }
    return true;
}

static bool read_request(struct json_object *body, struct mosq_import *import, struct fault *fault)
{
    static const char *const keys[] = { "passwordFile", "aclFile",   "config",
                                        "includes",     "files",     "dryRun",
                                        "skipInvalid",  "overwrite", NULL };
    if (!jsonx_expect(body, json_type_object, "body", fault) ||
        !jsonx_check_keys(body, keys, fault) ||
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
    /* An empty ACL file refuses everything, but an empty one of these says nothing. */
    if (import->config && !*import->config)
        import->config = NULL;
    if (import->password_file && !*import->password_file)
        import->password_file = NULL;
    return import->password_file || import->acl_file || import->config || import->includes ||
           fault_set(fault, FAULT_INVALID_INPUT,
                     "body: needs the text of passwordFile, aclFile or config");
}

static bool import_user(struct adm_change *change, struct mosq_import *import,
                        const struct mosq_account *account, const char *file, struct fault *fault)
{
    struct acl *acl = NULL;
    if (!adm_mosq_own_rules(import, account->name, &acl, fault))
        return false;
    struct user fields = { .name = account->name, .rights = rights_of_acl(acl), .enabled = true };
    acl_unref(acl);

    char *hash = bytes_dup(account->hash);
    fields.password_hash = hash;
    const struct user *old = user_set_find(&change->before->users, account->name);
    struct mosq_line line = { file, account->line, .shown = account->name };
    bool differs = old && !user_same_rights(old, &fields);
    if (differs && import->overwrite)
        adm_mosq_note(import, MOSQ_CHANGED, &line,
                      "replaces the user of this name, and its password and rules");
    else if (differs)
        adm_mosq_note(import, MOSQ_SKIPPED, &line,
                      "a user of this name exists and differs; it stays as it is unless you choose "
                      "to overwrite");
    adm_tally(import->report, "users",
              differs && !import->overwrite ? ADM_UNCHANGED : adm_change_put_user(change, &fields),
              fields.name);
    rights_unref(fields.rights);
    free(hash);
    return true;
}

/* Both lists are in the order of names. */
static bool import_users_without_password(struct adm_change *change, struct mosq_import *import,
                                          struct fault *fault)
{
    const struct mosq_account *accounts = MOSQ_ITEMS(import->accounts, const struct mosq_account);
    const struct mosq_rule *rules = MOSQ_ITEMS(import->rules, const struct mosq_rule);
    size_t count = MOSQ_COUNT(import->accounts, struct mosq_account);
    size_t at = 0;
    for (size_t i = 0; i < MOSQ_COUNT(import->rules, struct mosq_rule); i++) {
        struct bytes name = rules[i].user;
        while (at < count && bytes_compare(accounts[at].name, name) < 0)
            at++;
        if (!name.len || (at < count && bytes_equal(accounts[at].name, name)))
            continue;
        struct mosq_line line = { "aclFile", rules[i].line, .shown = name };
        if (!import->names_from_certificates || name.len > UINT16_MAX) {
            adm_mosq_note(import, MOSQ_SKIPPED, &line,
                          "this rule's user is not among those of the password file; perhaps it "
                          "logs in by certificate");
        } else if (i == 0 || !bytes_equal(rules[i - 1].user, name)) {
            adm_mosq_note(import, MOSQ_CHANGED, &line,
                          "becomes a user without a password, for the certificate of this name");
            if (!import_user(change, import,
                             &(struct mosq_account){ name, BYTES(NO_PASSWORD), line.number },
                             line.file, fault))
                return false;
        }
    }
    return true;
}

static bool import_users(struct adm_change *change, struct mosq_import *import, struct fault *fault)
{
    const struct mosq_account *accounts = MOSQ_ITEMS(import->accounts, const struct mosq_account);
    adm_tally_begin(import->report, "users");
    for (size_t i = 0; i < MOSQ_COUNT(import->accounts, struct mosq_account); i++) {
        if (!import_user(change, import, &accounts[i], "passwordFile", fault))
            return false;
    }
    if (!import->acl_file && !import->rights_unknown && (import->accounts.len || import->anonymous))
        adm_mosq_note(import, MOSQ_WARNING, &whole_acl,
                      "there is no ACL file, so as in Mosquitto whoever is imported may use every "
                      "topic; here that is # and reading $SYS/#");
    if (!import->acl_file && import->names_from_certificates)
        adm_mosq_note(import, MOSQ_CHANGED, &whole_acl,
                      "a certificate's name that is not a user has only sharedAcl here; give it "
                      "rights there");
    return import_users_without_password(change, import, fault);
}

/* Takes acl. The rules that are here already follow the imported ones. */
static void import_rule_list(struct mosq_import *import, struct json_object *settings,
                             const char *key, struct acl *acl)
{
    struct json_object *rules = acl_to_json(acl);
    acl_unref(acl);
    struct json_object *seen = json_object_new_object();
    size_t imported = json_object_array_length(rules);
    for (size_t i = 0; i < imported; i++)
        jsonx_set_bool(seen, (const char *)jsonx_print(json_object_array_get_idx(rules, i)).ptr,
                       true);
    struct json_object *present = jsonx_get(settings, key);
    size_t others = 0;
    for (size_t i = 0; present && i < json_object_array_length(present); i++) {
        struct json_object *rule = json_object_array_get_idx(present, i);
        if (jsonx_get(seen, (const char *)jsonx_print(rule).ptr))
            continue;
        others++;
        if (!import->overwrite)
            json_object_array_add(rules, json_object_get(rule));
    }
    if (others)
        adm_mosq_note(import, MOSQ_WARNING, &whole_acl, "%s has %zu other rules here; they %s", key,
                      others,
                      import->overwrite
                          ? "are removed"
                          : "stay after the imported ones, and may allow what Mosquitto did not");
    json_object_put(seen);
    jsonx_set(settings, key, rules);
}

static bool has_other_users(const struct adm_change *change, const struct mosq_import *import)
{
    const struct mosq_account *accounts = MOSQ_ITEMS(import->accounts, const struct mosq_account);
    size_t known = 0;
    for (size_t i = 0; i < MOSQ_COUNT(import->accounts, struct mosq_account); i++)
        known += user_set_find(&change->before->users, accounts[i].name) != NULL;
    return known < user_set_count(&change->before->users);
}

static bool import_rule_lists(struct adm_change *change, struct mosq_import *import,
                              struct json_object *settings, struct fault *fault)
{
    struct acl *acl = NULL;
    if (import->acl_file || import->anonymous) {
        if (!adm_mosq_own_rules(import, BYTES(""), &acl, fault))
            return false;
        import_rule_list(import, settings, "anonymousAcl", acl);
    }
    if (!import->acl_file)
        return true;
    if (!adm_mosq_shared_rules(import, &acl, fault))
        return false;
    if (acl && has_other_users(change, import))
        adm_mosq_note(import, MOSQ_WARNING, &whole_acl,
                      "the patterns also apply to the users that are here already");
    import_rule_list(import, settings, "sharedAcl", acl);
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
    bool imported = import_rule_lists(change, import, settings, fault) &&
                    adm_change_set(change, SECTION_BROKER, settings, "settings.broker", fault);
    json_object_put(settings);
    adm_tally_section(import->report, "settings", change, SECTION_BROKER);
    return imported;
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
    if (old && schema_same_output(chosen_with_defaults(&bridge_schema, old),
                                  chosen_with_defaults(&bridge_schema, bridge)))
        return;
    if (old && !import->overwrite) {
        adm_mosq_note(import, MOSQ_SKIPPED, &line,
                      "a bridge of this name exists and differs; it stays as it is unless you "
                      "choose to overwrite");
        return;
    }
    json_object_array_put_idx(bridges, at, json_object_get(bridge));
    adm_mosq_note(import, MOSQ_IMPORTED, &line, "%s; while Mosquitto runs too, its peer has both",
                  old ? "replaces the bridge of this name"
                      : "the bridge starts at once if it is enabled");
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
};

/* skipInvalid is no part of it: a dry run reports what the other lines do either way. */
static bool check_preview(const struct adm_change *change, const struct exchange *exchange,
                          struct fault *fault)
{
    static const char *const keys[] = { "passwordFile", "aclFile", "config", "includes", "files" };
    struct json_object *input = json_object_new_array();
    json_object_array_add(input, json_object_new_boolean(exchange->import->overwrite));
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        json_object_array_add(input, json_object_get(jsonx_get(exchange->request->body, keys[i])));
    return adm_preview_check(exchange->request, exchange->reply, change, input, fault);
}

static bool edit(struct adm_change *change, void *context, struct fault *fault)
{
    const struct exchange *exchange = context;
    struct mosq_import *import = exchange->import;
    change->dry_run = import->dry_run;
    if (!check_preview(change, exchange, fault))
        return false;
    const struct auth_section *auth = change->before->sections[SECTION_AUTH];
    if (import->accounts.len && !auth_config_uses(auth->config, AUTH_BUILTIN))
        adm_mosq_note(import, MOSQ_WARNING, &whole_config,
                      "the users cannot log in until the authentication source is builtin again");
    return import_users(change, import, fault) && import_settings(change, import, fault) &&
           import_bridges(change, import, fault);
}

static bool run(struct adm_request *request, struct adm_reply *reply, struct mosq_import *import,
                struct fault *fault)
{
    if (!read_request(request->body, import, fault))
        return false;
    adm_mosq_read_config(import);
    adm_mosq_read_passwords(import);
    adm_mosq_read_acl(import);
    if (import->errors && !import->dry_run)
        return fault_set(fault, FAULT_INVALID_INPUT,
                         "%s (bad lines: %zu; dryRun lists them, skipInvalid leaves them out)",
                         import->first_error.message, import->errors);
    if (!adm_state_change(request->app->state, edit, &(struct exchange){ request, reply, import },
                          fault))
        return false;
    if (!import->dry_run)
        adm_audit(request, REASON_IMPORTED, "from Mosquitto: %zu users and %d bridges read",
                  MOSQ_COUNT(import->accounts, struct mosq_account),
                  json_object_object_length(import->bridges));
    return true;
}

static bool import_mosquitto(struct adm_request *request, struct adm_reply *reply,
                             struct fault *fault)
{
    struct mosq_import import = {
        .serves_loopback_only = adm_mosq_serves_loopback_only(request->app->config),
        .settings = json_object_new_object(),
        .bridges = json_object_new_object(),
        .report = json_object_new_object(),
    };
    reply->json = import.report;
    jsonx_set(import.report, "notes", json_object_new_array());
    import.config_json = jsonx_set(import.report, "configJson", json_object_new_object());

    bool done = run(request, reply, &import, fault);
    jsonx_set_bool(import.report, "dryRun", import.dry_run);
    jsonx_set_bool(import.report, "applied", !import.dry_run);
    jsonx_set_int(import.report, "notesOmitted", (int64_t)import.notes_omitted);
    buf_deinit(&import.rules);
    buf_deinit(&import.accounts);
    json_object_put(import.bridges);
    json_object_put(import.settings);
    return done;
}

const struct adm_route adm_mosquitto_routes[] = {
    { "POST", "/api/import/mosquitto", ADM_ROLE_ADMIN, ADM_BODY_LARGE, import_mosquitto },
    { 0 },
};
