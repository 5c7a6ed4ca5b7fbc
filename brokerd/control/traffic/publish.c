#include "brokerd/control/traffic/publish.h"

#include "brokerd/core/configure.h"
#include "brokerd/core/messages.h"
#include "brokerd/core/trace.h"

#include <stdlib.h>

#include "brokerd/app/broker.h"
#include "brokerd/control/request/job.h"
#include "brokerd/control/request/message_json.h"
#include "brokerd/control/request/standing.h"
#include "common/mqtt/encode.h"
#include "common/mqtt/packet.h"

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

bool bk_publish_request_read(const struct bk_core *core, struct json_object *args,
                             struct bk_publish_request *request, struct fault *fault)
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

void bk_publish_request_deinit(struct bk_publish_request *request)
{
    buf_deinit(&request->payload);
    buf_deinit(&request->properties);
}

void bk_publish_explain_refusal(enum reason refusal, struct fault *fault)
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
        bk_publish_explain_refusal(outcome.refusal, &fault);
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
    struct bk_publish_request request = { 0 };
    struct fault fault;
    if (bk_check_serves(broker, &fault) &&
        bk_publish_request_read(broker->core, args, &request, &fault))
        publish(broker, &request.content, call);
    else
        ipc_call_fail(call, &fault);
    bk_publish_request_deinit(&request);
}
