/* /api/rules: three ordered lists, each read and replaced whole. */
#include "adminsrv/api/routes.h"
#include "adminsrv/app.h"
#include "adminsrv/http/etag.h"
#include "adminsrv/state/change.h"

struct replacement {
    const struct adm_request *request;
    enum section section;
    const void *model;
};

static bool get_rules(enum section section, struct adm_request *request, struct adm_reply *reply)
{
    reply->tagged = true;
    return adm_reply_json(reply, 200, adm_state_section_json(request->app->state, section));
}

static bool replace(struct adm_change *change, void *context, struct fault *fault)
{
    const struct replacement *rules = context;
    adm_change_set_model(change, rules->section, rules->model);
    return adm_etag_check(rules->request, adm_change_json(change, rules->section), fault);
}

static bool put_rules(enum section section, struct adm_request *request, struct adm_reply *reply,
                      struct fault *fault)
{
    const void *model = section_read(section, request->body, "", fault);
    struct replacement rules = { request, section, model };
    bool replaced = model && adm_state_change(request->app->state, replace, &rules, fault);
    if (replaced) {
        adm_audit(request, REASON_RULES_CHANGED, "%s: %zu in all", section_path(section),
                  json_object_array_length(request->body));
        adm_reply_json(reply, 200, section_write(section, model));
    }
    model_unref(model);
    return replaced;
}

#define HANDLERS(name, section)                                                  \
    static bool name##_get(struct adm_request *request, struct adm_reply *reply, \
                           struct fault *fault)                                  \
    {                                                                            \
        (void)fault;                                                             \
        return get_rules(section, request, reply);                               \
    }                                                                            \
    static bool name##_put(struct adm_request *request, struct adm_reply *reply, \
                           struct fault *fault)                                  \
    {                                                                            \
        return put_rules(section, request, reply, fault);                        \
    }

HANDLERS(rewrite, SECTION_REWRITE)
HANDLERS(autosubscribe, SECTION_AUTOSUBSCRIBE)
HANDLERS(limits, SECTION_LIMITS)

const struct adm_route adm_rules_routes[] = {
    { "GET", "/api/rules/rewrite", ADM_ROLE_VIEWER, ADM_BODY_NONE, rewrite_get },
    { "PUT", "/api/rules/rewrite", ADM_ROLE_ADMIN, ADM_BODY_MEDIUM, rewrite_put },
    { "GET", "/api/rules/autosubscribe", ADM_ROLE_VIEWER, ADM_BODY_NONE, autosubscribe_get },
    { "PUT", "/api/rules/autosubscribe", ADM_ROLE_ADMIN, ADM_BODY_MEDIUM, autosubscribe_put },
    { "GET", "/api/rules/limits", ADM_ROLE_VIEWER, ADM_BODY_NONE, limits_get },
    { "PUT", "/api/rules/limits", ADM_ROLE_ADMIN, ADM_BODY_MEDIUM, limits_put },
    { 0 },
};
