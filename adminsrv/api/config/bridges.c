/* /api/bridges: what users.json holds, together with what brokerd reports of each. */
#include "adminsrv/api/base/reported.h"
#include "adminsrv/api/config/routes.h"
#include "adminsrv/base/app.h"
#include "adminsrv/http/reply.h"
#include "adminsrv/state/secrets.h"
#include "proto-ipc/model/base/chosen.h"
#include "proto-ipc/model/bridge.h"

enum { TEST_TIMEOUT_MS = 15000 };

static void mask(struct json_object *bridge)
{
    adm_secrets_mask(&adm_bridge_secrets, bridge);
}

static adm_revise_fn merge_body;

static const struct adm_reported bridges = {
    .collection = { .section = SECTION_BRIDGES,
                    .schema = &bridge_schema,
                    .noun = "bridge",
                    .searched = { "name", "address" },
                    .show = mask },
    .command = "bridges.status",
    .waiting_state = "connecting",
    .merge = merge_body,
    .created = REASON_BRIDGE_CREATED,
    .updated = REASON_BRIDGE_UPDATED,
    .deleted = REASON_BRIDGE_DELETED,
};

static struct json_object *merge_body(const struct adm_request *request, struct json_object *stored,
                                      struct fault *fault)
{
    if (!adm_reported_check_body(&bridges, request->body, stored, fault))
        return NULL;
    chosen_drop_echoed_defaults(&bridge_schema, stored, request->body);
    return adm_secrets_patch(&adm_bridge_secrets, stored, request->body, fault);
}

static bool bridges_list(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    return adm_reported_list(&bridges, request, reply, fault);
}

static bool bridges_get(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    return adm_reported_get(&bridges, request, reply, fault);
}

static bool bridges_create(struct adm_request *request, struct adm_reply *reply,
                           struct fault *fault)
{
    return adm_reported_create(&bridges, request, reply, fault);
}

static bool bridges_update(struct adm_request *request, struct adm_reply *reply,
                           struct fault *fault)
{
    return adm_reported_update(&bridges, request, reply, fault);
}

static bool bridges_delete(struct adm_request *request, struct adm_reply *reply,
                           struct fault *fault)
{
    return adm_reported_delete(&bridges, request, reply, fault);
}

/* The body is laid over the bridge of that name, if there is one. */
static bool bridges_test(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    if (!jsonx_expect(request->body, json_type_object, "body", fault))
        return false;
    struct json_object *stored = adm_collection_find(&bridges.collection, request,
                                                     jsonx_bytes(jsonx_get(request->body, "name")));
    struct json_object *given = merge_body(request, stored, fault);
    struct json_object *report =
        given ? adm_state_call(request->app->state, "bridges.test", given, TEST_TIMEOUT_MS, fault)
              : NULL;
    json_object_put(stored);
    return report && adm_reply_json(reply, 200, report);
}

const struct adm_route adm_bridges_routes[] = {
    { "GET", "/api/bridges", ADM_ROLE_VIEWER, ADM_BODY_NONE, bridges_list },
    { "POST", "/api/bridges", ADM_ROLE_ADMIN, ADM_BODY_MEDIUM, bridges_create },
    { "POST", "/api/bridges/test", ADM_ROLE_ADMIN, ADM_BODY_MEDIUM, bridges_test },
    { "GET", "/api/bridges/{name}", ADM_ROLE_VIEWER, ADM_BODY_NONE, bridges_get },
    { "PATCH", "/api/bridges/{name}", ADM_ROLE_ADMIN, ADM_BODY_MEDIUM, bridges_update },
    { "DELETE", "/api/bridges/{name}", ADM_ROLE_ADMIN, ADM_BODY_NONE, bridges_delete },
    { 0 },
};
