/* /api/settings, and the authentication source under it. */
#include "adminsrv/api/base/audit.h"
#include "adminsrv/api/base/white_space.h"
#include "adminsrv/api/config/routes.h"
#include "adminsrv/base/app.h"
#include "adminsrv/http/etag.h"
#include "adminsrv/http/reply.h"
#include "adminsrv/state/change.h"
#include "adminsrv/state/secrets.h"
#include "adminsrv/state/transaction.h"
#include "common/base/mem.h"
#include "proto-ipc/model/auth/auth_mask.h"
#include "proto-ipc/model/base/chosen.h"

static const enum section settings[] = { SECTION_BROKER, SECTION_SMTP, SECTION_ALERTS };

struct patch {
    const struct adm_request *request;
    struct buf changed; /* the keys whose values or choices change, for the event */
};

static struct json_object *write_settings(const struct document *document,
                                          struct json_object *(*write_one)(enum section,
                                                                           const void *))
{
    struct json_object *json = json_object_new_object();
    for (size_t i = 0; i < ARRAY_LEN(settings); i++)
        jsonx_set(json, section_key(settings[i]),
                  write_one(settings[i], document->sections[settings[i]]));
    return json;
}

static bool settings_get(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    (void)fault;
    const struct document *document = adm_state_lock(request->app->state);
    struct json_object *shown = write_settings(document, section_write);
    struct json_object *stored = write_settings(document, section_write_stored);
    adm_state_unlock(request->app->state);
    adm_secrets_mask(&adm_smtp_secrets, jsonx_get(shown, "smtp"));
    adm_etag_reply(reply, adm_etag_of(request, stored));
    return adm_reply_json(reply, 200, shown);
}

static void name_changes(const struct adm_change *change, enum section section, struct buf *out)
{
    struct json_object *before = adm_change_json(change, section);
    struct json_object *after = section_write_stored(section, adm_change_section(change, section));
    for (const struct field *field = section_schema(section)->fields; field->key; field++) {
        if (!json_object_equal(jsonx_get(after, field->key), jsonx_get(before, field->key)))
            buf_printf(out, "%s%s.%s", out->len ? ", " : "", section_key(section), field->key);
    }
    json_object_put(after);
    json_object_put(before);
}

/* Takes stored. */
static bool check_request(const struct adm_request *request, struct json_object *stored,
                          struct fault *fault)
{
    bool valid = adm_etag_check(request, adm_etag_of(request, json_object_get(stored)), fault) &&
                 adm_check_new_names(request->body, stored, fault);
    json_object_put(stored);
    return valid;
}

static bool patch_section(struct adm_change *change, struct patch *patch, enum section section,
                          struct fault *fault)
{
    struct json_object *body = patch->request->body;
    struct json_object *stored = adm_change_json(change, section);
    chosen_drop_echoed_defaults(section_schema(section), stored,
                                jsonx_get(body, section_key(section)));
    json_object_put(stored);

    const void *model = adm_settings_patch(section, change->before->sections[section], body, fault);
    if (!model)
        return false;
    if (adm_change_set_model(change, section, model))
        name_changes(change, section, &patch->changed);
    model_unref(model);
    return true;
}

static bool patch_settings(struct adm_change *change, void *context, struct fault *fault)
{
    struct patch *patch = context;
    patch->changed.len = 0;
    bool valid =
        check_request(patch->request, write_settings(change->before, section_write_stored), fault);
    for (size_t i = 0; valid && i < ARRAY_LEN(settings); i++)
        valid = patch_section(change, patch, settings[i], fault);
    return valid;
}

static bool settings_update(struct adm_request *request, struct adm_reply *reply,
                            struct fault *fault)
{
    static const char *const keys[] = { "broker", "smtp", "alerts", NULL };
    struct patch patch = { .request = request };
    bool updated = jsonx_expect(request->body, json_type_object, "body", fault) &&
                   jsonx_check_keys(request->body, keys, fault) &&
                   adm_state_change(request->app->state, patch_settings, &patch, fault);
    if (updated && patch.changed.len)
        adm_audit(request, REASON_SETTINGS_CHANGED, "%.*s", BYTES_ARG(buf_bytes(&patch.changed)));
    buf_deinit(&patch.changed);
    return updated && settings_get(request, reply, fault);
}

static bool auth_get(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    (void)fault;
    struct json_object *stored = adm_state_section_json(request->app->state, SECTION_AUTH);
    adm_reply_json(reply, 200, auth_config_mask(stored));
    if (request->caller.role < ADM_ROLE_ADMIN)
        auth_config_mask_url(reply->json);
    adm_etag_reply(reply, adm_etag_of(request, stored));
    return true;
}

/* Puts the stored secrets in place of the body's masks. */
static bool unmask_body(const struct adm_request *request, struct fault *fault)
{
    if (!jsonx_expect(request->body, json_type_object, "body", fault) ||
        !jsonx_require(request->body, "backend", fault))
        return false;
    struct json_object *stored = adm_state_section_json(request->app->state, SECTION_AUTH);
    bool unmasked = auth_config_unmask(request->body, stored, fault);
    json_object_put(stored);
    return unmasked;
}

static bool auth_test(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    if (unmask_body(request, fault))
        reply->json = adm_state_test_source(request->app->state, jsonx_copy(request->body), fault);
    return reply->json != NULL;
}

struct source_switch {
    const struct adm_request *request;
    const struct auth_section *auth;
};

/* Another change may have come while the source was tested. */
static bool switch_source(struct adm_change *change, void *context, struct fault *fault)
{
    const struct source_switch *to = context;
    adm_change_set_model(change, SECTION_AUTH, to->auth);
    return adm_etag_check(to->request,
                          adm_etag_of(to->request, adm_change_json(change, SECTION_AUTH)), fault);
}

static bool auth_update(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    struct adm_state *state = request->app->state;
    if (!check_request(request, adm_state_section_json(state, SECTION_AUTH), fault) ||
        !unmask_body(request, fault))
        return false;
    const struct auth_section *auth = section_read(SECTION_AUTH, request->body, "", fault);
    bool switched =
        auth && adm_state_check_source(state, auth, fault) &&
        adm_state_change(state, switch_source, &(struct source_switch){ request, auth }, fault);
    if (switched) {
        adm_audit(request, REASON_AUTH_CHANGED, "backend %s",
                  auth_backend_name(auth->config->backend));
        adm_reply_json(reply, 200, auth_config_mask(request->body));
        adm_etag_reply(reply, adm_etag_of(request, section_write_stored(SECTION_AUTH, auth)));
    }
    model_unref(auth);
    return switched;
}

const struct adm_route adm_settings_routes[] = {
    { "GET", "/api/settings", ADM_ROLE_VIEWER, ADM_BODY_NONE, settings_get },
    { "PATCH", "/api/settings", ADM_ROLE_ADMIN, ADM_BODY_MEDIUM, settings_update },
    { "GET", "/api/settings/auth", ADM_ROLE_VIEWER, ADM_BODY_NONE, auth_get },
    { "PUT", "/api/settings/auth", ADM_ROLE_ADMIN, ADM_BODY_MEDIUM, auth_update },
    { "POST", "/api/settings/auth/test", ADM_ROLE_ADMIN, ADM_BODY_MEDIUM, auth_test },
    { 0 },
};
