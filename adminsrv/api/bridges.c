/* /api/bridges: what users.json holds, together with what brokerd reports of each. */
#include "adminsrv/api/audit.h"
#include "adminsrv/api/collection.h"
#include "adminsrv/api/routes.h"
#include "adminsrv/api/white_space.h"
#include "adminsrv/base/app.h"
#include "adminsrv/http/reply.h"
#include "adminsrv/state/secrets.h"
#include "proto-ipc/model/bridge.h"
#include "proto-ipc/model/chosen.h"

enum { STATUS_TIMEOUT_MS = 3000, TEST_TIMEOUT_MS = 15000 };

static const char *const reported_keys[] = { "state", "lastError", "since", "counters", NULL };

static void mask(struct json_object *bridge)
{
    adm_secrets_mask(&adm_bridge_secrets, bridge);
}

static const struct adm_collection bridges = {
    .section = SECTION_BRIDGES,
    .schema = &bridge_schema,
    .noun = "bridge",
    .searched = { "name", "address" },
    .show = mask,
};

static const char *name_of(struct json_object *bridge)
{
    return json_object_get_string(jsonx_get(bridge, "name"));
}

/* brokerd's reports by name; NULL while it is down. */
static struct json_object *fetch_reports(const struct adm_request *request)
{
    struct fault down;
    struct json_object *result =
        adm_state_call(request->app->state, "bridges.status", NULL, STATUS_TIMEOUT_MS, &down);
    struct json_object *items = jsonx_get(result, "items");
    struct json_object *reports = items ? json_object_new_object() : NULL;
    for (size_t i = 0; items && i < json_object_array_length(items); i++) {
        struct json_object *report = json_object_array_get_idx(items, i);
        jsonx_set(reports, name_of(report), json_object_get(report));
    }
    json_object_put(result);
    return reports;
}

static void add_report(struct json_object *bridge, struct json_object *reports)
{
    struct json_object *report = jsonx_get(reports, name_of(bridge));
    if (report) {
        for (const char *const *key = reported_keys; *key; key++)
            jsonx_set(bridge, *key, json_object_get(jsonx_get(report, *key)));
        return;
    }
    bool enabled = json_object_get_boolean(jsonx_get(bridge, "enabled"));
    jsonx_set_text(bridge, "state", enabled ? "connecting" : "disabled");
    jsonx_set_text(bridge, "lastError", enabled && !reports ? "the broker is down" : "");
    jsonx_set(bridge, "since", NULL);
    jsonx_set(bridge, "counters", json_object_new_object());
}

/* Takes bridge, which is NULL after a fault. */
static bool reply_bridge(const struct adm_request *request, struct adm_reply *reply,
                         unsigned status, struct json_object *bridge)
{
    if (!bridge)
        return false;
    struct json_object *reports = fetch_reports(request);
    add_report(bridge, reports);
    json_object_put(reports);
    return adm_reply_json(reply, status, bridge);
}

/* stored is NULL for a new bridge. What a GET answered may be sent back as it is. */
static struct json_object *merge_body(const struct adm_request *request, struct json_object *stored,
                                      struct fault *fault)
{
    if (!jsonx_expect(request->body, json_type_object, "body", fault))
        return NULL;
    struct json_object *name = jsonx_get(request->body, "name");
    if (stored && name && !json_object_equal(name, jsonx_get(stored, "name"))) {
        fault_format(fault, FAULT_INVALID_INPUT, "name: cannot be changed; create another bridge");
        return NULL;
    }
    for (const char *const *key = reported_keys; *key; key++)
        json_object_object_del(request->body, *key);
    if (!adm_check_new_names(request->body, stored, fault))
        return NULL;
    chosen_drop_echoed_defaults(&bridge_schema, stored, request->body);
    return adm_secrets_patch(&adm_bridge_secrets, stored, request->body, fault);
}

static bool bridges_list(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    if (!adm_collection_list(&bridges, request, reply, fault))
        return false;
    struct json_object *items = jsonx_get(reply->json, "items");
    struct json_object *reports = fetch_reports(request);
    for (size_t i = 0; i < json_object_array_length(items); i++)
        add_report(json_object_array_get_idx(items, i), reports);
    json_object_put(reports);
    return true;
}

static bool bridges_get(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    return reply_bridge(request, reply, 200, adm_collection_get(&bridges, request, reply, fault));
}

static bool bridges_create(struct adm_request *request, struct adm_reply *reply,
                           struct fault *fault)
{
    struct json_object *given = merge_body(request, NULL, fault);
    struct json_object *bridge =
        given ? adm_collection_add(&bridges, request, given, reply, fault) : NULL;
    json_object_put(given);
    if (bridge)
        adm_audit(request, REASON_BRIDGE_CREATED, "bridge %s", name_of(bridge));
    return reply_bridge(request, reply, 201, bridge);
}

static bool bridges_update(struct adm_request *request, struct adm_reply *reply,
                           struct fault *fault)
{
    struct json_object *bridge = adm_collection_revise(&bridges, request, merge_body, reply, fault);
    if (bridge)
        adm_audit(request, REASON_BRIDGE_UPDATED, "bridge %s", request->id);
    return reply_bridge(request, reply, 200, bridge);
}

static bool bridges_delete(struct adm_request *request, struct adm_reply *reply,
                           struct fault *fault)
{
    (void)reply;
    struct json_object *bridge = adm_collection_remove(&bridges, request, fault);
    if (!bridge)
        return false;
    adm_audit(request, REASON_BRIDGE_DELETED, "bridge %s", request->id);
    json_object_put(bridge);
    return true;
}

/* The body is laid over the bridge of that name, if there is one. */
static bool bridges_test(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    if (!jsonx_expect(request->body, json_type_object, "body", fault))
        return false;
    struct json_object *stored =
        adm_collection_find(&bridges, request, jsonx_bytes(jsonx_get(request->body, "name")));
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
