/* Messages: retained and delayed ones, publishing, and explaining what would become of one. */
#include <inttypes.h>

#include "adminsrv/api/base/audit.h"
#include "adminsrv/api/base/relay.h"
#include "adminsrv/api/traffic/routes.h"
#include "adminsrv/base/app.h"
#include "adminsrv/db/events.h"
#include "adminsrv/http/query.h"
#include "adminsrv/monitor/monitor.h"
#include "common/text/jsonx.h"

/* The default maxPacketSize in base64, with room to spare. */
enum { MAX_PUBLISH_BODY = 32 << 20 };

static int64_t count_in(const struct adm_reply *reply)
{
    return json_object_get_int64(jsonx_get(reply->json, "count"));
}

static bool retained_list(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    static const struct adm_argument arguments[] = {
        { "page", ADM_ARGUMENT_PAGE },
        { "maxPayload", ADM_ARGUMENT_PAYLOAD_SIZE },
        { "filter", ADM_ARGUMENT_TEXT },
        { 0 },
    };
    return adm_relay(request, "retained.list", arguments, reply, fault);
}

static bool retained_delete(struct adm_request *request, struct adm_reply *reply,
                            struct fault *fault)
{
    static const struct adm_argument arguments[] = {
        { "filter", ADM_ARGUMENT_TEXT },
        { "dryRun", ADM_ARGUMENT_FLAG },
        { "upTo", ADM_ARGUMENT_NUMBER },
        { 0 },
    };
    const char *filter = adm_query_given(request, "filter");
    if (!filter)
        return fault_set(fault, FAULT_INVALID_INPUT, "filter: is required; write # as %%23");
    bool dry_run;
    if (!adm_query_flag(request, "dryRun", &dry_run, fault) ||
        !adm_relay(request, "retained.delete", arguments, reply, fault))
        return false;
    if (dry_run)
        return true;
    adm_audit(request, REASON_RETAINED_DELETED, "%s (%" PRId64 ")", filter, count_in(reply));
    return adm_query_given(request, "upTo") || adm_reply_deleted(reply);
}

static bool topics_list(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    static const struct adm_argument arguments[] = {
        { "page", ADM_ARGUMENT_PAGE },
        { "maxPayload", ADM_ARGUMENT_PAYLOAD_SIZE },
        { "prefix", ADM_ARGUMENT_TEXT },
        { 0 },
    };
    return adm_relay(request, "topics.list", arguments, reply, fault);
}

static bool delayed_list(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    static const struct adm_argument arguments[] = {
        { "page", ADM_ARGUMENT_PAGE },
        { "maxPayload", ADM_ARGUMENT_PAYLOAD_SIZE },
        { 0 },
    };
    return adm_relay(request, "delayed.list", arguments, reply, fault);
}

/* One, or without an id all. */
static bool delayed_delete(struct adm_request *request, struct adm_reply *reply,
                           struct fault *fault)
{
    static const struct adm_argument arguments[] = {
        { "id", ADM_ARGUMENT_ID },
        { "dryRun", ADM_ARGUMENT_FLAG },
        { "upTo", ADM_ARGUMENT_NUMBER },
        { 0 },
    };
    bool dry_run;
    if (!adm_query_flag(request, "dryRun", &dry_run, fault) ||
        !adm_relay(request, "delayed.delete", arguments, reply, fault))
        return false;
    if (dry_run)
        return true;
    adm_audit(request, REASON_DELAYED_CANCELLED, "%s (%" PRId64 ")",
              request->id ? request->id : "all", count_in(reply));
    return adm_query_given(request, "upTo") || adm_reply_deleted(reply);
}

static bool relay_body(struct adm_request *request, const char *command, struct adm_reply *reply,
                       struct fault *fault)
{
    if (jsonx_expect(request->body, json_type_object, "body", fault))
        reply->json = adm_relay_call(request, command, json_object_get(request->body), fault);
    return reply->json != NULL;
}

static bool publish(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    if (!relay_body(request, "publish", reply, fault))
        return false;
    struct bytes topic = jsonx_bytes(jsonx_get(request->body, "topic"));
    bool retain = json_object_get_boolean(jsonx_get(request->body, "retain"));
    adm_audit(request, REASON_PUBLISHED, "%.*s%s", BYTES_ARG(topic), retain ? " (retained)" : "");
    return true;
}

static bool relay_import(struct adm_request *request, const char *command, const char *noun,
                         struct adm_reply *reply, struct fault *fault)
{
    if (!relay_body(request, command, reply, fault))
        return false;
    int64_t copied = json_object_get_int64(jsonx_get(reply->json, "copied"));
    if (copied && !json_object_get_boolean(jsonx_get(request->body, "dryRun")))
        adm_audit(request, REASON_IMPORTED, "%" PRId64 " %s", copied, noun);
    return true;
}

static bool retained_import(struct adm_request *request, struct adm_reply *reply,
                            struct fault *fault)
{
    return relay_import(request, "retained.import", "retained messages", reply, fault);
}

static bool sessions_import(struct adm_request *request, struct adm_reply *reply,
                            struct fault *fault)
{
    const char *noun = jsonx_get(request->body, "queued") ? "queued messages" : "subscriptions";
    return relay_import(request, "sessions.import",
                        jsonx_get(request->body, "sessions") ? "sessions" : noun, reply, fault);
}

static bool has_text(struct json_object *object, const char *key, const char *text)
{
    return bytes_equal(jsonx_bytes(jsonx_get(object, key)), bytes_str(text));
}

/* Adds to question the name and the address with which its client id last connected. */
static bool recall_client(struct adm_app *app, struct json_object *question)
{
    struct adm_event_filter filter = {
        .types = event_type_name(EVENT_CONNECTED),
        .client_id = json_object_get_string(jsonx_get(question, "clientId")),
    };
    struct json_object *events = json_object_new_array();
    size_t total = 0;
    struct fault ignored;
    adm_monitor_collect(app->monitor);
    adm_events_list(app->events, &filter, INT64_MAX, 1, events, &total, &ignored);
    struct json_object *last = json_object_array_get_idx(events, 0);
    if (last) {
        jsonx_set_bytes(question, "username", jsonx_bytes(jsonx_get(last, "username")));
        /* It reads "192.0.2.1:1234" or "[2001:db8::1]:1234". */
        const char *address = json_object_get_string(jsonx_get(last, "address"));
        address += *address == '[';
        size_t len = strcspn(address, strchr(address, ']') ? "]" : ":");
        if (len && !jsonx_get(question, "address"))
            jsonx_set_bytes(question, "address", bytes_of(address, len));
    }
    json_object_put(events);
    return last != NULL;
}

/* brokerd knows a client id only while it has a session. One that has left is found in the events.
 */
static bool explain(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    if (!relay_body(request, "explain", reply, fault))
        return false;
    if (!has_text(reply->json, "identifiedBy", "nothing") ||
        has_text(request->body, "clientId", ""))
        return true;
    if (!recall_client(request->app, request->body))
        return !has_text(reply->json, "reason", reason_name(REASON_ANONYMOUS_NOT_ALLOWED)) ||
               fault_set(fault, FAULT_NOT_FOUND,
                         "clientId: no client with this id is known; give a user name too");
    json_object_put(reply->json);
    reply->json = NULL;
    if (!relay_body(request, "explain", reply, fault))
        return false;
    jsonx_set_text(reply->json, "identifiedBy", "events");
    return true;
}

const struct adm_route adm_messages_routes[] = {
    { "GET", "/api/retained", ADM_ROLE_VIEWER, ADM_BODY_NONE, retained_list },
    { "DELETE", "/api/retained", ADM_ROLE_OPERATOR, ADM_BODY_NONE, retained_delete },
    { "GET", "/api/topics", ADM_ROLE_VIEWER, ADM_BODY_NONE, topics_list },
    { "GET", "/api/delayed", ADM_ROLE_VIEWER, ADM_BODY_NONE, delayed_list },
    { "DELETE", "/api/delayed", ADM_ROLE_OPERATOR, ADM_BODY_NONE, delayed_delete },
    { "DELETE", "/api/delayed/{id}", ADM_ROLE_OPERATOR, ADM_BODY_NONE, delayed_delete },
    { "POST", "/api/publish", ADM_ROLE_OPERATOR, MAX_PUBLISH_BODY, publish },
    { "POST", "/api/import/retained", ADM_ROLE_ADMIN, MAX_PUBLISH_BODY, retained_import },
    { "POST", "/api/import/sessions", ADM_ROLE_ADMIN, MAX_PUBLISH_BODY, sessions_import },
    { "POST", "/api/explain", ADM_ROLE_VIEWER, ADM_BODY_MEDIUM, explain },
    { 0 },
};
