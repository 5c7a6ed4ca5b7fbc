#include "brokerd/control/status/links.h"

#include "brokerd/app/broker.h"
#include "brokerd/bridge/bridge.h"
#include "brokerd/control/request/standing.h"
#include "brokerd/core/receiver.h"
#include "brokerd/net/net.h"
#include "common/base/clock.h"
#include "common/config/config.h"
#include "common/text/jsonx.h"

static struct json_object *listener_to_json(const struct bk_listener_status *status)
{
    struct json_object *item = json_object_new_object();
    jsonx_set_text(item, "name", status->address->key);
    jsonx_set_text(item, "address", status->address->text);
    jsonx_set_text(item, "state", status->listening ? "listening" : "waiting");
    return item;
}

static struct json_object *certificate_to_json(const struct bk_net *net)
{
    int64_t expiry_ms;
    if (!bk_net_certificate_expiry(net, &expiry_ms))
        return NULL;
    struct json_object *certificate = json_object_new_object();
    jsonx_set_time(certificate, "notAfter", expiry_ms);
    jsonx_set_int(certificate, "secondsLeft", (expiry_ms - clock_utc_ms()) / 1000);
    return certificate;
}

struct json_object *bk_command_listeners(struct bk_broker *broker, struct json_object *args,
                                         struct fault *fault)
{
    (void)args;
    (void)fault;
    struct json_object *result = json_object_new_object();
    struct json_object *items = jsonx_set(result, "listeners", json_object_new_array());
    struct bk_listener_status status;
    for (size_t i = 0; bk_net_listener(broker->net, i, &status); i++)
        json_object_array_add(items, listener_to_json(&status));
    jsonx_set(result, "certificate", certificate_to_json(broker->net));
    return result;
}

static struct json_object *bridge_to_json(const struct bk_bridge_status *status)
{
    static const char *const states[] = {
        [BK_BRIDGE_DISABLED] = "disabled",   [BK_BRIDGE_CONNECTING] = "connecting",
        [BK_BRIDGE_CONNECTED] = "connected", [BK_BRIDGE_STALLED] = "stalled",
        [BK_BRIDGE_STANDBY] = "standby",
    };
    struct json_object *item = json_object_new_object();
    jsonx_set_text(item, "name", status->name);
    jsonx_set_text(item, "state", states[status->state]);
    jsonx_set_text(item, "lastError", status->last_error);
    jsonx_set_time(item, "since", status->since_utc_ms);

    struct json_object *counters = jsonx_set(item, "counters", json_object_new_object());
    jsonx_set_int(counters, "sent", (int64_t)status->sent);
    jsonx_set_int(counters, "received", (int64_t)status->received);
    jsonx_set_int(counters, "queued", (int64_t)status->queued);
    jsonx_set_int(counters, "dropped", (int64_t)status->dropped);
    jsonx_set_int(counters, "connects", (int64_t)status->connects);
    return item;
}

struct json_object *bk_command_bridges_status(struct bk_broker *broker, struct json_object *args,
                                              struct fault *fault)
{
    (void)args;
    (void)fault;
    struct json_object *result = json_object_new_object();
    struct json_object *items = jsonx_set(result, "items", json_object_new_array());
    struct bk_bridge_status status;
    for (size_t i = 0; bk_bridges_status(broker->bridges, i, &status); i++)
        json_object_array_add(items, bridge_to_json(&status));
    bk_set_runners(items, broker);
    jsonx_set_text(result, "loop", bk_receiver_loop(broker->core));
    return result;
}
