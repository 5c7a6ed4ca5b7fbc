/* /api/sinks, trying one out, and the messages that sinks have set aside. */
#include "adminsrv/api/base/audit.h"
#include "adminsrv/api/base/relay.h"
#include "adminsrv/api/base/reported.h"
#include "adminsrv/api/base/white_space.h"
#include "adminsrv/api/config/routes.h"
#include "adminsrv/base/app.h"
#include "adminsrv/http/query.h"
#include "adminsrv/state/sink_secrets.h"
#include "adminsrv/state/state.h"
#include "proto-ipc/model/base/chosen.h"
#include "proto-ipc/model/sink.h"
#include "proto-ipc/query/translate.h"

/* To connect, to create the table, and to insert. */
enum { TEST_TIMEOUT_MS = 3 * SINK_MAX_TIMEOUT_S * 1000 };

static adm_revise_fn merge_body;

static const struct adm_reported sinks = {
    .collection = { .section = SECTION_SINKS,
                    .schema = &sink_schema,
                    .noun = "sink",
                    .searched = { "name", "kind", "sql" },
                    .show = adm_sink_mask },
    .command = "sinks.status",
    .waiting_state = "failing",
    .merge = merge_body,
    .hide = adm_sink_mask_path,
    .created = REASON_SINK_CREATED,
    .updated = REASON_SINK_UPDATED,
    .deleted = REASON_SINK_DELETED,
};

/* The filters after FROM, unless the rule is the stored one. Its other faults are found later. */
static bool check_new_filters(struct json_object *sql, struct json_object *stored,
                              struct fault *fault)
{
    if (!json_object_is_type(sql, json_type_string) ||
        json_object_equal(sql, jsonx_get(stored, "sql")) ||
        jsonx_bytes(sql).len > SINK_MAX_SQL_BYTES)
        return true;
    struct query query = { 0 };
    struct fault ignored;
    bool translated = query_translate(&query, json_object_get_string(sql), &ignored);
    bool valid = true;
    for (size_t i = 0; translated && valid && i < query.filters.count; i++) {
        const char *filter = query.filters.items[i];
        valid = adm_check_trimmed(bytes_str(filter), fault) ||
                fault_within(fault, "sql: the filter \"%.100s\" ", filter);
    }
    query_deinit(&query);
    return valid;
}

static struct json_object *merge(struct json_object *stored, struct json_object *patch,
                                 struct fault *fault)
{
    if (!adm_reported_check_body(&sinks, patch, stored, fault) ||
        !check_new_filters(jsonx_get(patch, "sql"), stored, fault))
        return NULL;
    chosen_drop_echoed_defaults(&sink_schema, stored, patch);
    return adm_sink_patch(stored, patch, fault);
}

static struct json_object *merge_body(const struct adm_request *request, struct json_object *stored,
                                      struct fault *fault)
{
    return merge(stored, request->body, fault);
}

static bool sinks_list(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    return adm_reported_list(&sinks, request, reply, fault);
}

static bool sinks_get(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    return adm_reported_get(&sinks, request, reply, fault);
}

static bool sinks_create(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    return adm_reported_create(&sinks, request, reply, fault);
}

static bool sinks_update(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    return adm_reported_update(&sinks, request, reply, fault);
}

static bool sinks_delete(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    return adm_reported_delete(&sinks, request, reply, fault);
}

/* The saved sink of that name, if any, with the body's laid over it as PATCH would. */
static struct json_object *sink_to_try(const struct adm_request *request, struct fault *fault)
{
    struct json_object *given = NULL;
    if (!jsonx_require(request->body, "sink", fault) ||
        !jsonx_read_object(request->body, "sink", &given, fault))
        return NULL;
    struct json_object *name = jsonx_get(given, "name");
    struct json_object *stored = adm_collection_find(&sinks.collection, request, jsonx_bytes(name));
    struct json_object *sink = NULL;
    if (name && !stored && !jsonx_get(given, "sql"))
        fault_format(fault, FAULT_NOT_FOUND, "there is no sink \"%.200s\"",
                     json_object_get_string(name));
    else
        sink = merge(stored, given, fault);
    if (sink && !name)
        jsonx_set_text(sink, "name", "unnamed");
    json_object_put(stored);
    return sink;
}

static bool try_sink(struct adm_request *request, const char *command, const char *const keys[],
                     struct adm_reply *reply, struct fault *fault)
{
    if (!jsonx_expect(request->body, json_type_object, "body", fault) ||
        !jsonx_check_keys(request->body, keys, fault))
        return false;
    struct json_object *sink = sink_to_try(request, fault);
    if (!sink)
        return false;
    bool has_url = jsonx_get(sink, "http") != NULL;
    struct json_object *args = jsonx_copy(request->body);
    jsonx_set(args, "sink", sink);
    reply->json = adm_state_call(request->app->state, command, args, TEST_TIMEOUT_MS, fault);
    const char *address = json_object_get_string(jsonx_get(reply->json, "address"));
    if (address && has_url)
        adm_sink_show_url(reply->json, "address", address);
    return reply->json != NULL;
}

static bool sink_preview(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    static const char *const keys[] = { "sink", "message", NULL };
    return try_sink(request, "sinks.preview", keys, reply, fault);
}

static bool sink_test(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    static const char *const keys[] = { "sink", "message", "createTable", NULL };
    return try_sink(request, "sinks.test", keys, reply, fault);
}

static bool aside_list(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    static const struct adm_argument arguments[] = { { "sink", ADM_ARGUMENT_ID },
                                                     { "page", ADM_ARGUMENT_PAGE },
                                                     { "maxPayload", ADM_ARGUMENT_PAYLOAD_SIZE },
                                                     { 0 } };
    return adm_relay(request, "aside.list", arguments, reply, fault);
}

/* key is that of the count in the command's result. */
static bool change_aside(struct adm_request *request, const char *command, const char *key,
                         enum reason reason, struct adm_reply *reply, struct fault *fault)
{
    static const struct adm_argument arguments[] = { { "sink", ADM_ARGUMENT_ID },
                                                     { "id", ADM_ARGUMENT_TEXT },
                                                     { 0 } };
    /* An id that a script has failed to fill in must not stand for all. */
    if (adm_query(request, "id") && !adm_query_given(request, "id"))
        return fault_set(fault, FAULT_INVALID_INPUT, "id: must not be empty");
    if (!adm_relay(request, command, arguments, reply, fault))
        return false;
    adm_audit(request, reason, "%s of sink %s", json_object_get_string(jsonx_get(reply->json, key)),
              request->id);
    return true;
}

static bool aside_retry(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    return change_aside(request, "aside.retry", "retrying", REASON_SET_ASIDE_RETRIED, reply, fault);
}

static bool aside_delete(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    return change_aside(request, "aside.delete", "deleted", REASON_SET_ASIDE_DELETED, reply, fault);
}

const struct adm_route adm_sinks_routes[] = {
    { "GET", "/api/sinks", ADM_ROLE_VIEWER, ADM_BODY_NONE, sinks_list },
    { "POST", "/api/sinks", ADM_ROLE_ADMIN, ADM_BODY_MEDIUM, sinks_create },
    { "GET", "/api/sinks/{name}", ADM_ROLE_VIEWER, ADM_BODY_NONE, sinks_get },
    { "PATCH", "/api/sinks/{name}", ADM_ROLE_ADMIN, ADM_BODY_MEDIUM, sinks_update },
    { "DELETE", "/api/sinks/{name}", ADM_ROLE_ADMIN, ADM_BODY_NONE, sinks_delete },
    { "POST", "/api/sinks/preview", ADM_ROLE_ADMIN, ADM_BODY_MEDIUM, sink_preview },
    { "POST", "/api/sinks/test", ADM_ROLE_ADMIN, ADM_BODY_MEDIUM, sink_test },
    { "GET", "/api/set-aside/{name}", ADM_ROLE_VIEWER, ADM_BODY_NONE, aside_list },
    { "POST", "/api/set-aside/{name}", ADM_ROLE_OPERATOR, ADM_BODY_NONE, aside_retry },
    { "DELETE", "/api/set-aside/{name}", ADM_ROLE_OPERATOR, ADM_BODY_NONE, aside_delete },
    { 0 },
};
