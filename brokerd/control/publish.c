/* The administrator's publish, which takes the path of any client's with every right. */
#include "brokerd/core/publish.h"

#include "brokerd/broker.h"
#include "brokerd/control/job.h"
#include "brokerd/control/message_json.h"
#include "brokerd/control/operations.h"
#include "brokerd/mqtt/packet.h"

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
    return (size != SIZE_MAX && !bk_exceeds(size, core->settings.max_packet_size)) ||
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
        expiry_s == UINT64_MAX ? BK_NEVER : core->now_ms + (int64_t)expiry_s * 1000;
    return check_size(core, content, fault);
}

static void explain_refusal(enum reason refusal, struct fault *fault)
{
    const char *meaning = reason_meaning(refusal);
    if (refusal == REASON_TOPIC_LIMIT)
        fault_format(fault, FAULT_RATE_LIMITED, "topic: %s", meaning);
    else if (refusal == REASON_RETAINED_FULL || refusal == REASON_DELAYED_FULL ||
             refusal == REASON_STORE_FAILING)
        fault_format(fault, FAULT_UNAVAILABLE, "%s", meaning);
    else
        fault_format(fault, FAULT_INVALID_INPUT, "topic: %s", meaning);
}

static void publish(struct bk_broker *broker, struct bk_content *content, struct ipc_call *call)
{
    struct bk_core *core = broker->core;
    struct bk_publish_check check =
        bk_publish_check(core, core->rules, NULL, content->topic, content->qos, content->retain);
    struct json_object *result = json_object_new_object();
    jsonx_set_bytes(result, "topic", check.topic);

    struct bk_outcome outcome = bk_publish(core, NULL, content);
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
