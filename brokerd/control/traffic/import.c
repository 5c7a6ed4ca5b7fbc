#include "brokerd/control/traffic/import.h"

#include <stdlib.h>

#include "brokerd/app/broker.h"
#include "brokerd/bridge/status.h"
#include "brokerd/control/request/job.h"
#include "brokerd/control/request/message_json.h"
#include "brokerd/control/traffic/publish.h"
#include "brokerd/core/configure.h"
#include "brokerd/core/import.h"
#include "brokerd/core/messages.h"
#include "brokerd/core/sessions.h"
#include "brokerd/core/trace.h"
#include "common/mqtt/mqtt.h"

enum { MAX_ITEMS = 10000, MAX_IDENTIFIER = 268435455 };

struct import;
/* FAULT_DUPLICATE says that what is here stays. */
typedef bool take_fn(struct import *import, struct json_object *item, struct fault *fault);

struct import {
    struct bk_job job;
    take_fn *take;
    struct json_object *items; /* borrowed from the call */
    size_t next;
    bool overwrite;
    int64_t overwrite_before_utc_ms;
    bool dry_run;
    int64_t copied;
    int64_t kept;
    struct json_object *kept_indexes; /* of sessions only */
    struct json_object *refused;
};

static bool exists(struct fault *fault)
{
    return fault_set(fault, FAULT_DUPLICATE, "exists already");
}

static bool succeeded(enum reason refusal, struct fault *fault)
{
    return refusal == REASON_NONE ||
           fault_set(fault, FAULT_INVALID_INPUT, "%s", reason_meaning(refusal));
}

static bool retain(struct import *import, struct bk_content *content, struct fault *fault)
{
    struct bk_core *core = import->job.broker->core;
    content->retain = true;
    struct buf rewritten = { 0 };
    struct bk_publish_check check =
        bk_trace_publish(core, bk_core_rules(core), NULL, content, &rewritten);
    const struct tree_node *taken = tree_find(bk_core_retained(core), &check.topic);
    buf_deinit(&rewritten);
    if (taken && !import->overwrite &&
        bk_core_retained_content(taken).created_utc_ms >= import->overwrite_before_utc_ms)
        return exists(fault);
    enum reason refusal = import->dry_run ? check.refusal : bk_core_publish(core, content).refusal;
    if (refusal)
        bk_publish_explain_refusal(refusal, fault);
    return !refusal;
}

static bool take_retained(struct import *import, struct json_object *item, struct fault *fault)
{
    struct bk_publish_request request = { 0 };
    bool taken = bk_publish_request_read(import->job.broker->core, item, &request, fault) &&
                 retain(import, &request.content, fault);
    bk_publish_request_deinit(&request);
    return taken;
}

/* A text that MQTT can carry. */
static bool read_name(struct json_object *item, const char *key, struct bytes *out,
                      struct fault *fault)
{
    const char *text = "";
    if (!jsonx_read_text(item, key, &text, fault))
        return false;
    *out = bytes_str(text);
    return out->len <= UINT16_MAX ||
           fault_set(fault, FAULT_INVALID_INPUT, "%s: must be at most 65535 bytes long", key);
}

static bool take_session(struct import *import, struct json_object *item, struct fault *fault)
{
    static const char *const keys[] = { "clientId", "username", "byCertificate", "expirySeconds",
                                        NULL };
    struct bk_core *core = import->job.broker->core;
    struct bk_imported_session given = { 0 };
    uint64_t expiry_s = UINT32_MAX;
    if (!jsonx_check_keys(item, keys, fault) ||
        !read_name(item, "clientId", &given.client_id, fault) ||
        !read_name(item, "username", &given.username, fault) ||
        !jsonx_read_bool(item, "byCertificate", &given.by_certificate, fault) ||
        !jsonx_read_uint(item, "expirySeconds", 1, UINT32_MAX, &expiry_s, fault))
        return false;
    if (!given.client_id.len)
        return fault_set(fault, FAULT_INVALID_INPUT, "clientId: is required");
    given.expiry_s = (uint32_t)expiry_s;
    struct bk_session *present = bk_core_find_session(core, given.client_id);
    if (present && !import->overwrite)
        return exists(fault);
    if (present)
        bk_core_erase_session(core, present);
    return succeeded(bk_core_import_session(core, &given), fault);
}

static struct bk_session *find_session(const struct import *import, struct json_object *item,
                                       struct fault *fault)
{
    struct bk_core *core = import->job.broker->core;
    struct json_object *bridge = jsonx_get(item, "bridge");
    struct bk_session *session =
        bridge ? bk_core_find_receiver_session(core, BK_KIND_BRIDGE, jsonx_bytes(bridge))
               : bk_core_find_session(core, jsonx_bytes(jsonx_get(item, "clientId")));
    if (!session)
        fault_format(fault, FAULT_NOT_FOUND, "%s",
                     bridge ? "no enabled bridge of this name sends anything"
                            : "there is no such client or session");
    return session;
}

static bool take_subscription(struct import *import, struct json_object *item, struct fault *fault)
{
    static const char *const keys[] = { "clientId",          "filter",     "qos", "noLocal",
                                        "retainAsPublished", "identifier", NULL };
    struct bytes filter;
    uint64_t qos = 0;
    uint64_t identifier = 0;
    bool no_local = false;
    bool as_published = false;
    if (!jsonx_check_keys(item, keys, fault) || !read_name(item, "filter", &filter, fault) ||
        !jsonx_read_uint(item, "qos", 0, 2, &qos, fault) ||
        !jsonx_read_bool(item, "noLocal", &no_local, fault) ||
        !jsonx_read_bool(item, "retainAsPublished", &as_published, fault) ||
        !jsonx_read_uint(item, "identifier", 0, MAX_IDENTIFIER, &identifier, fault))
        return false;
    no_local &= !bytes_starts_with(filter, BYTES("$share/"));
    uint8_t options = (uint8_t)(qos | (no_local ? MQTT_OPTION_NO_LOCAL : 0U) |
                                (as_published ? MQTT_OPTION_RETAIN_AS_PUBLISHED : 0U));
    struct bk_session *session = find_session(import, item, fault);
    return session && succeeded(bk_core_import_subscription(import->job.broker->core, session,
                                                            filter, options, (uint32_t)identifier),
                                fault);
}

static bool take_queued(struct import *import, struct json_object *item, struct fault *fault)
{
    static const char *const keys[] = { "clientId", "bridge", "identifier", "message", NULL };
    struct bk_core *core = import->job.broker->core;
    struct json_object *message = NULL;
    uint64_t identifier = 0;
    if (!jsonx_check_keys(item, keys, fault) || !jsonx_require(item, "message", fault) ||
        !jsonx_read_object(item, "message", &message, fault) ||
        !jsonx_read_uint(item, "identifier", 0, MAX_IDENTIFIER, &identifier, fault))
        return false;
    struct bk_session *session = find_session(import, item, fault);
    struct bk_publish_request request = { 0 };
    bool taken =
        session && bk_publish_request_read(core, message, &request, fault) &&
        succeeded(bk_core_import_message(core, session, &request.content, (uint32_t)identifier),
                  fault);
    bk_publish_request_deinit(&request);
    return taken;
}

static bool take_next(struct bk_job *job)
{
    struct import *import = CONTAINER_OF(job, struct import, job);
    if (import->next == json_object_array_length(import->items))
        return false;
    int64_t index = (int64_t)import->next;
    struct json_object *item = json_object_array_get_idx(import->items, import->next++);
    struct fault fault;
    if (jsonx_expect(item, json_type_object, "item", &fault) &&
        import->take(import, item, &fault)) {
        import->copied++;
    } else if (fault.code == FAULT_DUPLICATE) {
        import->kept++;
        if (import->kept_indexes)
            json_object_array_add(import->kept_indexes, json_object_new_int64(index));
    } else {
        struct json_object *refusal = json_object_new_object();
        jsonx_set_int(refusal, "index", index);
        jsonx_set_text(refusal, "message", fault.message);
        json_object_array_add(import->refused, refusal);
    }
    return true;
}

static struct json_object *finish(struct bk_job *job)
{
    struct import *import = CONTAINER_OF(job, struct import, job);
    struct json_object *result = json_object_new_object();
    jsonx_set_int(result, "copied", import->copied);
    jsonx_set_int(result, "kept", import->kept);
    if (import->kept_indexes)
        jsonx_set(result, "keptIndexes", import->kept_indexes);
    jsonx_set(result, "refused", import->refused);
    free(import);
    return result;
}

static bool read_items(struct json_object *args, const char *key, const char *const keys[],
                       struct import *import, struct fault *fault)
{
    if (!jsonx_check_keys(args, keys, fault) || !jsonx_require(args, key, fault) ||
        !jsonx_read_array(args, key, &import->items, fault) ||
        !jsonx_read_bool(args, "overwrite", &import->overwrite, fault) ||
        !jsonx_read_time(args, "overwriteBefore", &import->overwrite_before_utc_ms, fault) ||
        !jsonx_read_bool(args, "dryRun", &import->dry_run, fault))
        return false;
    return json_object_array_length(import->items) <= MAX_ITEMS ||
           fault_set(fault, FAULT_TOO_LARGE, "%s: one request carries at most %d", key, MAX_ITEMS);
}

/* keys[0] names the items. */
static void start(struct bk_broker *broker, struct json_object *args, const char *const keys[],
                  take_fn *take, struct ipc_call *call)
{
    struct import *import = mem_zalloc(sizeof *import);
    struct fault fault;
    if (!read_items(args, keys[0], keys, import, &fault) || !bk_check_store(broker, &fault)) {
        free(import);
        ipc_call_fail(call, &fault);
        return;
    }
    import->take = take;
    import->refused = json_object_new_array();
    import->kept_indexes = take == take_session ? json_object_new_array() : NULL;
    import->job = (struct bk_job){ .step = take_next, .finish = finish, .writes = true };
    bk_job_start(broker, &import->job, call);
}

void bk_command_retained_import(struct bk_broker *broker, struct json_object *args,
                                struct ipc_call *call)
{
    static const char *const keys[] = { "messages", "overwrite", "overwriteBefore", "dryRun",
                                        NULL };
    start(broker, args, keys, take_retained, call);
}

void bk_command_sessions_import(struct bk_broker *broker, struct json_object *args,
                                struct ipc_call *call)
{
    static const char *const sessions[] = { "sessions", "overwrite", NULL };
    static const char *const subscriptions[] = { "subscriptions", NULL };
    static const char *const queued[] = { "queued", NULL };
    struct fault fault;
    if (broker->cluster) {
        fault_format(&fault, FAULT_INVALID_INPUT,
                     "sessions cannot be imported into a cluster; import them into a single "
                     "broker, and then let that one seed a new cluster");
        ipc_call_fail(call, &fault);
    } else if (jsonx_get(args, subscriptions[0])) {
        start(broker, args, subscriptions, take_subscription, call);
    } else if (jsonx_get(args, queued[0])) {
        start(broker, args, queued, take_queued, call);
    } else {
        start(broker, args, sessions, take_session, call);
    }
}
