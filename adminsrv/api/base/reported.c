#include "adminsrv/api/base/reported.h"

#include "adminsrv/api/base/audit.h"
#include "adminsrv/api/base/white_space.h"
#include "adminsrv/base/app.h"
#include "adminsrv/http/reply.h"
#include "adminsrv/state/state.h"

enum { STATUS_TIMEOUT_MS = 3000 };

static const char *const reported_keys[] = {
    "state", "lastError", "since", "counters", "node", NULL
};

static const char *name_of(struct json_object *item)
{
    return json_object_get_string(jsonx_get(item, "name"));
}

/* brokerd's reports by name; NULL while it is down. */
static struct json_object *fetch_reports(const struct adm_reported *kind,
                                         const struct adm_request *request)
{
    struct fault down;
    struct json_object *result =
        adm_state_call(request->app->state, kind->command, NULL, STATUS_TIMEOUT_MS, &down);
    struct json_object *items = jsonx_get(result, "items");
    struct json_object *reports = items ? json_object_new_object() : NULL;
    for (size_t i = 0; items && i < json_object_array_length(items); i++) {
        struct json_object *report = json_object_array_get_idx(items, i);
        jsonx_set(reports, name_of(report), json_object_get(report));
    }
    json_object_put(result);
    return reports;
}

static void complete(const struct adm_reported *kind, const struct adm_request *request,
                     struct json_object *item, struct json_object *reports)
{
    if (kind->hide && request->caller.role < ADM_ROLE_ADMIN)
        kind->hide(item);
    struct json_object *report = jsonx_get(reports, name_of(item));
    if (report) {
        for (const char *const *key = reported_keys; *key; key++) {
            if (json_object_object_get_ex(report, *key, NULL))
                jsonx_set(item, *key, json_object_get(jsonx_get(report, *key)));
        }
        return;
    }
    bool enabled = json_object_get_boolean(jsonx_get(item, "enabled"));
    jsonx_set_text(item, "state", enabled ? kind->waiting_state : "disabled");
    jsonx_set_text(item, "lastError", enabled && !reports ? "the broker is down" : "");
    jsonx_set(item, "since", NULL);
    jsonx_set(item, "counters", json_object_new_object());
}

/* Takes item, which is NULL after a fault. */
static bool reply_item(const struct adm_reported *kind, const struct adm_request *request,
                       struct adm_reply *reply, unsigned status, struct json_object *item)
{
    if (!item)
        return false;
    struct json_object *reports = fetch_reports(kind, request);
    complete(kind, request, item, reports);
    json_object_put(reports);
    return adm_reply_json(reply, status, item);
}

bool adm_reported_check_body(const struct adm_reported *kind, struct json_object *body,
                             struct json_object *stored, struct fault *fault)
{
    if (!jsonx_expect(body, json_type_object, "body", fault))
        return false;
    struct json_object *name = jsonx_get(body, "name");
    if (stored && name && !json_object_equal(name, jsonx_get(stored, "name")))
        return fault_set(fault, FAULT_INVALID_INPUT, "name: cannot be changed; create another %s",
                         kind->collection.noun);
    for (const char *const *key = reported_keys; *key; key++)
        json_object_object_del(body, *key);
    return adm_check_new_names(body, stored, fault);
}

bool adm_reported_list(const struct adm_reported *kind, struct adm_request *request,
                       struct adm_reply *reply, struct fault *fault)
{
    if (!adm_collection_list(&kind->collection, request, reply, fault))
        return false;
    struct json_object *items = jsonx_get(reply->json, "items");
    struct json_object *reports = fetch_reports(kind, request);
    for (size_t i = 0; i < json_object_array_length(items); i++)
        complete(kind, request, json_object_array_get_idx(items, i), reports);
    json_object_put(reports);
    return true;
}

bool adm_reported_get(const struct adm_reported *kind, struct adm_request *request,
                      struct adm_reply *reply, struct fault *fault)
{
    return reply_item(kind, request, reply, 200,
                      adm_collection_get(&kind->collection, request, reply, fault));
}

bool adm_reported_create(const struct adm_reported *kind, struct adm_request *request,
                         struct adm_reply *reply, struct fault *fault)
{
    struct json_object *given = kind->merge(request, NULL, fault);
    struct json_object *item =
        given ? adm_collection_add(&kind->collection, request, given, reply, fault) : NULL;
    json_object_put(given);
    if (item)
        adm_audit(request, kind->created, "%s %s", kind->collection.noun, name_of(item));
    return reply_item(kind, request, reply, 201, item);
}

bool adm_reported_update(const struct adm_reported *kind, struct adm_request *request,
                         struct adm_reply *reply, struct fault *fault)
{
    struct json_object *item =
        adm_collection_revise(&kind->collection, request, kind->merge, reply, fault);
    if (item)
        adm_audit(request, kind->updated, "%s %s", kind->collection.noun, request->id);
    return reply_item(kind, request, reply, 200, item);
}

bool adm_reported_delete(const struct adm_reported *kind, struct adm_request *request,
                         struct adm_reply *reply, struct fault *fault)
{
    (void)reply;
    struct json_object *item = adm_collection_remove(&kind->collection, request, fault);
    if (!item)
        return false;
    adm_audit(request, kind->deleted, "%s %s", kind->collection.noun, request->id);
    json_object_put(item);
    return true;
}
