/* /api/rules: four ordered lists, each read and replaced whole. */
#include "adminsrv/api/base/audit.h"
#include "adminsrv/api/base/white_space.h"
#include "adminsrv/api/config/routes.h"
#include "adminsrv/base/app.h"
#include "adminsrv/http/etag.h"
#include "adminsrv/http/reply.h"
#include "adminsrv/state/change.h"
#include "adminsrv/state/transaction.h"

struct replacement {
    const struct adm_request *request;
    enum section section;
    const void *model;
};

/* Takes rules. */
static bool reply_rules(const struct adm_request *request, struct adm_reply *reply,
                        struct json_object *rules)
{
    adm_etag_reply(reply, adm_etag_of(request, json_object_get(rules)));
    return adm_reply_json(reply, 200, rules);
}

static bool get_rules(enum section section, struct adm_request *request, struct adm_reply *reply)
{
    return reply_rules(request, reply, adm_state_section_json(request->app->state, section));
}

static bool replace(struct adm_change *change, void *context, struct fault *fault)
{
    struct replacement *rules = context;
    const struct adm_request *request = rules->request;
    model_unref(rules->model);
    rules->model = NULL;
    struct json_object *stored = adm_change_json(change, rules->section);
    if (adm_etag_check(request, adm_etag_of(request, json_object_get(stored)), fault) &&
        adm_check_new_names(request->body, stored, fault))
        rules->model = section_read(rules->section, request->body, "", fault);
    json_object_put(stored);
    if (rules->model)
        adm_change_set_model(change, rules->section, rules->model);
    return rules->model != NULL;
}

static bool put_rules(enum section section, struct adm_request *request, struct adm_reply *reply,
                      struct fault *fault)
{
    struct replacement rules = { .request = request, .section = section };
    bool replaced = adm_state_change(request->app->state, replace, &rules, fault);
    if (replaced) {
        adm_audit(request, REASON_RULES_CHANGED, "%s: %zu in all", section_path(section),
                  json_object_array_length(request->body));
        reply_rules(request, reply, section_write_stored(section, rules.model));
    }
    model_unref(rules.model);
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
HANDLERS(history, SECTION_HISTORY)

const struct adm_route adm_rules_routes[] = {
    { "GET", "/api/rules/rewrite", ADM_ROLE_VIEWER, ADM_BODY_NONE, rewrite_get },
    { "PUT", "/api/rules/rewrite", ADM_ROLE_ADMIN, ADM_BODY_MEDIUM, rewrite_put },
    { "GET", "/api/rules/autosubscribe", ADM_ROLE_VIEWER, ADM_BODY_NONE, autosubscribe_get },
    { "PUT", "/api/rules/autosubscribe", ADM_ROLE_ADMIN, ADM_BODY_MEDIUM, autosubscribe_put },
    { "GET", "/api/rules/limits", ADM_ROLE_VIEWER, ADM_BODY_NONE, limits_get },
    { "PUT", "/api/rules/limits", ADM_ROLE_ADMIN, ADM_BODY_MEDIUM, limits_put },
    { "GET", "/api/rules/history", ADM_ROLE_VIEWER, ADM_BODY_NONE, history_get },
    { "PUT", "/api/rules/history", ADM_ROLE_ADMIN, ADM_BODY_MEDIUM, history_put },
    { 0 },
};
