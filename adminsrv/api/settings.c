/* /api/settings, and the authentication source under it. */
#include "adminsrv/api/routes.h"
#include "adminsrv/app.h"
#include "adminsrv/http/etag.h"
#include "adminsrv/state/change.h"
#include "adminsrv/state/secrets.h"
#include "common/mem.h"

static const enum section settings[] = { SECTION_BROKER, SECTION_SMTP, SECTION_ALERTS };

struct patch {
    const struct adm_request *request;
    struct buf changed; /* the keys whose values change, for the event */
};

static struct json_object *show_settings(const struct document *document)
{
    struct json_object *json = json_object_new_object();
    for (size_t i = 0; i < ARRAY_LEN(settings); i++)
        jsonx_set(json, section_key(settings[i]),
                  section_write(settings[i], document->sections[settings[i]]));
    adm_secrets_mask(&adm_smtp_secrets, jsonx_get(json, "smtp"));
    return json;
}

static bool settings_get(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    (void)fault;
    struct json_object *json = show_settings(adm_state_lock(request->app->state));
    adm_state_unlock(request->app->state);
    reply->tagged = true;
    return adm_reply_json(reply, 200, json);
}

static void name_changes(const struct adm_change *change, enum section section, struct buf *out)
{
    struct json_object *before = adm_change_json(change, section);
    struct json_object *after = section_write(section, adm_change_section(change, section));
    json_object_object_foreach (after, key, value) {
        if (!json_object_equal(value, jsonx_get(before, key)))
            buf_printf(out, "%s%s.%s", out->len ? ", " : "", section_key(section), key);
    }
    json_object_put(after);
    json_object_put(before);
}

static bool patch_settings(struct adm_change *change, void *context, struct fault *fault)
{
    struct patch *patch = context;
    if (!adm_etag_check(patch->request, show_settings(change->before), fault))
        return false;
    for (size_t i = 0; i < ARRAY_LEN(settings); i++) {
        const void *model = adm_settings_patch(settings[i], change->before->sections[settings[i]],
                                               patch->request->body, fault);
        if (!model)
            return false;
        if (adm_change_set_model(change, settings[i], model))
            name_changes(change, settings[i], &patch->changed);
        model_unref(model);
    }
    return true;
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
    if (request->caller.read_only)
        auth_config_mask_url(reply->json);
    json_object_put(stored);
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

static bool auth_update(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    struct adm_state *state = request->app->state;
    const struct auth_section *auth =
        unmask_body(request, fault) ? section_read(SECTION_AUTH, request->body, "", fault) : NULL;
    bool switched = auth && adm_state_check_source(state, auth, fault) &&
                    adm_state_replace(state, SECTION_AUTH, auth, fault);
    if (switched) {
        adm_audit(request, REASON_AUTH_CHANGED, "backend %s",
                  auth_backend_name(auth->config->backend));
        adm_reply_json(reply, 200, auth_config_mask(request->body));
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
