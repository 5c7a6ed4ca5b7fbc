/* /api/export and /api/import: all of users.json, out and in. */
#include "adminsrv/api/base/audit.h"
#include "adminsrv/api/base/items.h"
#include "adminsrv/api/base/preview.h"
#include "adminsrv/api/base/tally.h"
#include "adminsrv/api/transfer/routes.h"
#include "adminsrv/base/app.h"
#include "adminsrv/http/query.h"
#include "adminsrv/state/deleted_users.h"
#include "adminsrv/state/secrets.h"
#include "adminsrv/state/transaction.h"
#include "common/base/mem.h"
#include "common/config/config.h"

struct import {
    const struct adm_request *request;
    struct adm_reply *reply;
    bool replace;
    bool dry_run;
    struct document given; /* the defaults stand for what the body leaves out */
    struct json_object *report;
    struct json_object *mark;
};

/* What an import brings, and the name that its report counts each under. The record of what was
 * taken from config.json is not among them: it is about this machine. */
static const struct {
    enum section section;
    const char *name;
} parts[] = {
    { SECTION_TOKENS, "tokens" },       { SECTION_BROKER, "settings" },
    { SECTION_SMTP, "settings" },       { SECTION_ALERTS, "settings" },
    { SECTION_AUTH, "mqttAuth" },       { SECTION_REWRITE, "rules" },
    { SECTION_AUTOSUBSCRIBE, "rules" }, { SECTION_LIMITS, "rules" },
    { SECTION_HISTORY, "rules" },       { SECTION_BRIDGES, "bridges" },
    { SECTION_BANS, "bans" },           { SECTION_ADMINS, "admins" },
    { SECTION_SINKS, "sinks" },         { SECTION_GROUPS, "groups" },
};

static bool export_all(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    (void)fault;
    struct buf text = { 0 };
    adm_state_copy(request->app->state, &text);
    *buf_reserve(&text, 1) = 0;
    reply->text = (char *)text.ptr;
    reply->file_name = mem_strdup("users.json");
    adm_audit(request, REASON_EXPORTED, "%zu bytes", text.len);
    return true;
}

static void warn(struct import *import, const char *text)
{
    json_object_array_add(jsonx_get(import->report, "warnings"), json_object_new_string(text));
}

/* The ids of the body mean nothing here: a user is the one of the same name, or a new one. */
static bool read_user(struct json_object *json, size_t index, struct user_set *users,
                      struct fault *fault)
{
    if (!jsonx_expect(json, json_type_object, "", fault))
        return fault_within(fault, "users[%zu]", index);
    struct user fields = { 0 };
    bool valid = user_read(json, &fields, fault);
    if (valid && user_set_find(users, fields.name))
        valid = fault_set(fault, FAULT_INVALID_INPUT, "username: \"%.*s\" is used twice",
                          BYTES_ARG(fields.name));
    fields.id = index + 1;
    if (valid)
        user_set_add(users, user_new(&fields));
    rights_unref(fields.rights);
    return valid || fault_within(fault, "users[%zu].", index);
}

static bool read_import(struct import *import, struct fault *fault)
{
    const char *mode = adm_query(import->request, "mode");
    import->replace = mode && strcmp(mode, "replace") == 0;
    if (mode && *mode && !import->replace && strcmp(mode, "merge") != 0)
        return fault_set(fault, FAULT_INVALID_INPUT, "mode: must be merge or replace");

    struct json_object *body = import->request->body;
    if (!adm_query_flag(import->request, "dryRun", &import->dry_run, fault) ||
        !jsonx_expect(body, json_type_object, "body", fault) ||
        !document_read_head(&import->given, body, fault))
        return false;
    if (import->given.upgrade_notes)
        jsonx_set(import->report, "warnings", jsonx_copy(import->given.upgrade_notes));
    struct json_object *users = jsonx_get(body, "users");
    for (size_t i = 0; users && i < json_object_array_length(users); i++) {
        if (!read_user(json_object_array_get_idx(users, i), i, &import->given.users, fault))
            return false;
    }
    return true;
}

static bool brings(const struct import *import, enum section section)
{
    return import->replace || section_find(section, import->request->body);
}

/* An import switches the source with the same checks as settings/auth does. */
static bool check_source(struct import *import, struct fault *fault)
{
    struct adm_state *state = import->request->app->state;
    const struct auth_section *given = import->given.sections[SECTION_AUTH];
    const struct auth_section *in_use = adm_state_section(state, SECTION_AUTH);
    bool switches =
        brings(import, SECTION_AUTH) && !auth_config_equal(given->config, in_use->config);
    model_unref(in_use);
    if (!switches)
        return true;
    warn(import, "the authentication sources change, so the clients of those that go or differ are "
                 "disconnected");
    return adm_state_check_source(state, given, fault) || fault_within(fault, "mqttAuth: ");
}

static const void *merge_section(const struct adm_change *change, const struct import *import,
                                 enum section section, struct fault *fault)
{
    struct json_object *body = import->request->body;
    if (json_object_is_type(section_find(section, body), json_type_object)) {
        const void *model = adm_settings_patch(section, change->before->sections[section],
                                               jsonx_get(body, "settings"), fault);
        if (!model)
            fault_prepend(fault, "settings.");
        return model;
    }
    struct json_object *items = adm_change_json(change, section);
    struct json_object *given = section_write_stored(section, import->given.sections[section]);
    adm_items_merge(section, items, given);
    const void *model = section_read(section, items, section_path(section), fault);
    json_object_put(given);
    json_object_put(items);
    return model;
}

static bool import_section(struct adm_change *change, const struct import *import,
                           enum section section, struct fault *fault)
{
    if (!brings(import, section))
        return true;
    const void *model = import->replace || section == SECTION_AUTH
                            ? model_ref(import->given.sections[section])
                            : merge_section(change, import, section, fault);
    if (!model)
        return false;
    adm_change_set_model(change, section, model);
    model_unref(model);
    return true;
}

static void import_users(struct adm_change *change, struct import *import)
{
    bool removes = false;
    const struct user_set *given = &import->given.users;
    const struct user_set *present = &change->before->users;
    adm_tally_begin(import->report, "users");
    for (size_t i = 0; i < user_set_count(given); i++) {
        const struct user *user = user_set_at(given, i);
        adm_tally(import->report, "users", adm_change_put_user(change, user), user->name);
    }
    for (size_t i = 0; i < user_set_count(present); i++) {
        const struct user *user = user_set_at(present, i);
        if (user_set_find(given, user->name))
            continue;
        if (import->replace)
            adm_change_remove_user(change, user);
        removes = import->replace;
        adm_tally(import->report, "users", removes ? ADM_REMOVED : ADM_UNCHANGED, user->name);
    }
    if (removes)
        warn(import, "users that the file lacks are deleted, with their sessions");
    if (user_set_find(&change->delta.put, bytes_str(import->request->app->config->auth.username)))
        warn(import, "an MQTT user has the administrator's name; the two accounts stay separate");
}

static bool revokes_caller(const struct adm_change *change, const struct adm_caller *caller)
{
    return caller->way == ADM_WAY_TOKEN &&
           !tokens_find(adm_change_section(change, SECTION_TOKENS), bytes_str(caller->credential));
}

static void warn_of_admins(const struct adm_change *change, struct import *import)
{
    const struct adm_caller *caller = &import->request->caller;
    const struct admins *admins = adm_change_section(change, SECTION_ADMINS);
    const struct admin *before =
        admins_find(change->before->sections[SECTION_ADMINS], caller->name);
    const struct admin *after = admins_find(admins, caller->name);
    if (caller->listed && before &&
        (!after || after->role != before->role ||
         strcmp(after->credentials, before->credentials) != 0))
        warn(import, "your own account is deleted, or gets the file's password and role");
    if (admins_find(admins, import->request->app->config->auth.username))
        warn(
            import,
            "one of admins has the name of the administrator of config.json, and so cannot log in");
}

static bool check_preview(const struct adm_change *change, const struct import *import,
                          struct fault *fault)
{
    struct json_object *input = json_object_new_array();
    json_object_array_add(input, json_object_new_boolean(import->replace));
    json_object_array_add(input, json_object_get(import->request->body));
    return adm_preview_check(import->request, import->reply, change, input, fault);
}

static bool edit(struct adm_change *change, void *context, struct fault *fault)
{
    struct import *import = context;
    change->dry_run = import->dry_run;
    adm_tally_rewind(import->report, &import->mark);
    if (!check_preview(change, import, fault))
        return false;
    import_users(change, import);
    /* Deleted users are only ever added, even with mode=replace: an older export must not let a
     * certificate back in. */
    adm_deleted_users_merge(change, import->given.sections[SECTION_DELETED_USERS]);
    for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
        if (!import_section(change, import, parts[i].section, fault))
            return false;
        adm_tally_section(import->report, parts[i].name, change, parts[i].section);
    }
    if (revokes_caller(change, &import->request->caller))
        warn(import, "the token that makes this request is not in the file, and stops working");
    warn_of_admins(change, import);
    return true;
}

static bool import_all(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    struct import import = { .request = request,
                             .reply = reply,
                             .report = json_object_new_object() };
    reply->json = import.report;
    jsonx_set(import.report, "warnings", json_object_new_array());
    document_init(&import.given);
    bool imported = read_import(&import, fault) && check_source(&import, fault) &&
                    adm_state_change(request->app->state, edit, &import, fault);
    const char *mode = import.replace ? "replace" : "merge";
    jsonx_set_text(import.report, "mode", mode);
    jsonx_set_bool(import.report, "dryRun", import.dry_run);
    if (imported && !import.dry_run) {
        document_log_upgrade(&import.given, "import");
        adm_audit(request, REASON_IMPORTED, "%s, from a file of %zu users", mode,
                  user_set_count(&import.given.users));
    }
    json_object_put(import.mark);
    document_deinit(&import.given);
    return imported;
}

const struct adm_route adm_transfer_routes[] = {
    { "GET", "/api/export", ADM_ROLE_ADMIN, ADM_BODY_NONE, export_all },
    { "POST", "/api/import", ADM_ROLE_ADMIN, ADM_BODY_LARGE, import_all },
    { 0 },
};
