#include "brokerd/control/traffic/publish.h"

#include "brokerd/core/configure.h"
#include "brokerd/core/messages.h"
#include "brokerd/core/trace.h"

#include <stdlib.h>

#include "brokerd/app/broker.h"
#include "brokerd/control/request/job.h"
#include "brokerd/control/request/message_json.h"
#include "common/mqtt/encode.h"
#include "common/mqtt/packet.h"

enum { MAX_IMPORTED = 10000 };

struct request {
    struct bk_content content;
    struct buf payload;
    struct buf properties;
};

static bool check_size(const struct bk_core *core, const struct bk_content *content,
                       struct fault *fault)
{
    struct mqtt_publish packet = { .topic = content->topic,
                                   .payload = content->payload,
                                   .properties.encoded = content->properties,
                                   .qos = content->qos };
    size_t size = mqtt_publish_size(MQTT_V5, &packet, BYTES(""));
    return (size != SIZE_MAX && !bk_exceeds(size, bk_core_settings(core)->max_packet_size)) ||
           fault_set(fault, FAULT_TOO_LARGE, "payload: the message is larger than maxPacketSize");
}

static bool read_request(const struct bk_core *core, struct json_object *args,
                         struct request *request, struct fault *fault)
{
    static const char *const keys[] = {
        "topic", "payload", "encoding", "qos", "retain", "properties", NULL,
    };
    struct bk_content *content = &request->content;
    uint64_t qos = 0;
    uint64_t expiry_s = UINT64_MAX;
    if (!jsonx_check_keys(args, keys, fault) || !jsonx_require(args, "topic", fault) ||
        !bk_read_topic(args, "topic", &content->topic, fault) ||
        !jsonx_read_payload(args, &request->payload, fault) ||
        !jsonx_read_uint(args, "qos", 0, 2, &qos, fault) ||
        !jsonx_read_bool(args, "retain", &content->retain, fault) ||
        !bk_read_properties(args, &request->properties, &expiry_s, fault))
        return false;
    content->payload = buf_bytes(&request->payload);
    content->properties = buf_bytes(&request->properties);
    content->qos = (uint8_t)qos;
    content->expires_ms =
        expiry_s == UINT64_MAX ? BK_NEVER : bk_core_now_ms(core) + (int64_t)expiry_s * 1000;
    return check_size(core, content, fault);
}

static void explain_refusal(enum reason refusal, struct fault *fault)
{
    const char *meaning = reason_meaning(refusal);
    if (refusal == REASON_TOPIC_LIMIT)
        fault_format(fault, FAULT_RATE_LIMITED, "topic: %s", meaning);
    else if (refusal == REASON_RETAINED_FULL || refusal == REASON_DELAYED_FULL ||
             refusal == REASON_TOTAL_QUEUE_FULL || refusal == REASON_STORE_FAILING)
        fault_format(fault, FAULT_UNAVAILABLE, "%s", meaning);
    else if (refusal == REASON_DISALLOWED_CHARACTER)
        fault_format(fault, FAULT_INVALID_INPUT, "%s", meaning);
    else
        fault_format(fault, FAULT_INVALID_INPUT, "topic: %s", meaning);
}

/* Routing keeps no account of each message, so this is worked out just before it, in the same turn.
 */
static void add_outcomes(struct json_object *result, struct bk_core *core,
                         struct bk_content content, const struct bk_publish_check *check)
{
    struct bk_trace_totals totals = { 0 };
    content.topic = check->topic;
    if (!check->refusal && !check->delay_s)
        totals = bk_trace_receivers(core, NULL, &content, 0, NULL, NULL);
    jsonx_set_int(result, "delaySeconds", check->delay_s);
    jsonx_set_int(result, "sent", (int64_t)totals.sent);
    jsonx_set_int(result, "queued", (int64_t)totals.queued);
    struct json_object *drops = jsonx_set(result, "drops", json_object_new_object());
    for (enum reason reason = 0; reason < REASON_COUNT; reason++) {
        if (totals.drops[reason])
            jsonx_set_int(drops, reason_name(reason), (int64_t)totals.drops[reason]);
    }
}

static void publish(struct bk_broker *broker, struct bk_content *content, struct ipc_call *call)
{
    struct bk_core *core = broker->core;
    struct buf rewritten = { 0 };
    struct bk_publish_check check =
        bk_trace_publish(core, bk_core_rules(core), NULL, content, &rewritten);
    struct json_object *result = json_object_new_object();
    jsonx_set_bytes(result, "topic", check.topic);
    add_outcomes(result, core, *content, &check);
    buf_deinit(&rewritten);

    struct bk_publish_result outcome = bk_core_publish(core, content);
    jsonx_set_int(result, "receivers", (int64_t)outcome.receivers);
    if (outcome.refusal) {
        struct fault fault;
        explain_refusal(outcome.refusal, &fault);
        json_object_put(result);
        ipc_call_fail(call, &fault);
    } else if (outcome.stored) {
        bk_reply_when_stored(broker, call, result);
    } else {
        ipc_call_reply(call, result);
    }
}

void bk_command_publish(struct bk_broker *broker, struct json_object *args, struct ipc_call *call)
{
    struct request request = { 0 };
    struct fault fault;
    if (read_request(broker->core, args, &request, &fault))
        publish(broker, &request.content, call);
    else
        ipc_call_fail(call, &fault);
    buf_deinit(&request.payload);
    buf_deinit(&request.properties);
}

/* Many retained messages for one commit, as a move from another broker brings them. */
struct import {
    struct bk_job job;
    struct json_object *messages; /* borrowed from the call */
    size_t next;
    bool overwrite;
    bool dry_run;
    int64_t copied;
    int64_t kept;
    struct json_object *refused;
};

static bool import_content(struct import *import, struct bk_content *content, struct fault *fault)
{
    struct bk_core *core = import->job.broker->core;
    content->retain = true;
    struct buf rewritten = { 0 };
    struct bk_publish_check check =
        bk_trace_publish(core, bk_core_rules(core), NULL, content, &rewritten);
    bool taken = tree_find(bk_core_retained(core), &check.topic);
    buf_deinit(&rewritten);
    if (taken && !import->overwrite) {
        import->kept++;
        return true;
    }
    enum reason refusal = import->dry_run ? check.refusal : bk_core_publish(core, content).refusal;
    if (refusal)
        explain_refusal(refusal, fault);
    else
        import->copied++;
    return !refusal;
}

static bool import_next(struct bk_job *job)
{
    struct import *import = CONTAINER_OF(job, struct import, job);
    if (import->next == json_object_array_length(import->messages))
        return false;
    struct json_object *message = json_object_array_get_idx(import->messages, import->next++);
    struct request request = { 0 };
    struct fault fault;
    if (!jsonx_expect(message, json_type_object, "message", &fault) ||
        !read_request(job->broker->core, message, &request, &fault) ||
        !import_content(import, &request.content, &fault)) {
        struct json_object *refusal = json_object_new_object();
        jsonx_set_int(refusal, "index", (int64_t)import->next - 1);
        jsonx_set_text(refusal, "message", fault.message);
        json_object_array_add(import->refused, refusal);
    }
    buf_deinit(&request.payload);
    buf_deinit(&request.properties);
    return true;
}

static struct json_object *finish_import(struct bk_job *job)
{
    struct import *import = CONTAINER_OF(job, struct import, job);
    struct json_object *result = json_object_new_object();
    jsonx_set_int(result, "copied", import->copied);
    jsonx_set_int(result, "kept", import->kept);
    jsonx_set(result, "refused", import->refused);
    free(import);
    return result;
}

static bool read_import(struct json_object *args, struct import *import, struct fault *fault)
{
    static const char *const keys[] = { "messages", "overwrite", "dryRun", NULL };
    if (!jsonx_check_keys(args, keys, fault) || !jsonx_require(args, "messages", fault) ||
        !jsonx_read_array(args, "messages", &import->messages, fault) ||
        !jsonx_read_bool(args, "overwrite", &import->overwrite, fault) ||
        !jsonx_read_bool(args, "dryRun", &import->dry_run, fault))
        return false;
    return json_object_array_length(import->messages) <= MAX_IMPORTED ||
           fault_set(fault, FAULT_TOO_LARGE, "messages: one request carries at most %d",
                     MAX_IMPORTED);
}

void bk_command_retained_import(struct bk_broker *broker, struct json_object *args,
                                struct ipc_call *call)
{
    struct import *import = mem_zalloc(sizeof *import);
    struct fault fault;
    if (!read_import(args, import, &fault) || !bk_check_store(broker, &fault)) {
        free(import);
        ipc_call_fail(call, &fault);
        return;
    }
    import->refused = json_object_new_array();
    import->job = (struct bk_job){ .step = import_next, .finish = finish_import, .writes = true };
    bk_job_start(broker, &import->job, call);
}
