#include "brokerd/control/config/bridge.h"

#include "brokerd/app/broker.h"
#include "brokerd/bridge/bridge.h"
#include "common/text/jsonx.h"
#include "proto-ipc/model/base/model.h"
#include "proto-ipc/model/section.h"

static void on_tried(void *call, const struct bk_trial_result *result)
{
    struct json_object *reply = json_object_new_object();
    jsonx_set_bool(reply, "ok", result->accepted);
    jsonx_set_text(reply, "error", result->accepted ? "" : result->error);
    jsonx_set_text(reply, "clientId", result->client_id);
    if (result->accepted && result->max_qos < 2)
        jsonx_set_int(reply, "maxQos", result->max_qos);
    if (result->accepted && !result->retains)
        jsonx_set_bool(reply, "retains", false);
    if (result->accepted && result->session_expiry_s < BK_CONNECT_SESSION_EXPIRY_S)
        jsonx_set_int(reply, "sessionSeconds", result->session_expiry_s);
    ipc_call_reply(call, reply);
}

void bk_command_bridges_test(struct bk_broker *broker, struct json_object *args,
                             struct ipc_call *call)
{
    struct fault fault;
    /* Read by itself first, so that a fault names the field alone. */
    struct bridge_config checked = { 0 };
    bool valid = schema_read(&bridge_schema, args, &checked, &fault);
    schema_deinit(&bridge_schema, &checked);
    struct json_object *list = json_object_new_array();
    json_object_array_add(list, json_object_get(args));
    const struct bridge_configs *one =
        valid ? section_read(SECTION_BRIDGES, list, "", &fault) : NULL;
    json_object_put(list);
    if (one && !broker->net)
        fault_format(&fault, FAULT_UNAVAILABLE, "the broker is still starting");
    if (!one || !broker->net || !bk_bridges_try(broker->bridges, one, on_tried, call, &fault))
        ipc_call_fail(call, &fault);
    model_unref(one);
}
