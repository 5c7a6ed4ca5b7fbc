#include "brokerd/control/sinks/status.h"

#include "brokerd/app/broker.h"
#include "brokerd/control/request/standing.h"
#include "brokerd/sink/sinks.h"

static struct json_object *to_json(struct bk_sink_status status)
{
    static const char *const states[] = {
        [BK_SINK_DISABLED] = "disabled", [BK_SINK_IDLE] = "idle",
        [BK_SINK_WORKING] = "working",   [BK_SINK_FAILING] = "failing",
        [BK_SINK_STANDBY] = "standby",
    };
    const struct {
        const char *key;
        uint64_t value;
    } counters[] = {
        { "matched", status.matched },   { "filtered", status.filtered },
        { "sent", status.sent },         { "duplicates", status.duplicates },
        { "rejected", status.rejected }, { "dropped", status.dropped },
        { "queued", status.queued },     { "setAside", status.set_aside },
    };
    struct json_object *item = json_object_new_object();
    jsonx_set_text(item, "name", status.name);
    jsonx_set_text(item, "kind", status.kind);
    jsonx_set_text(item, "state", states[status.state]);
    jsonx_set_text(item, "lastError", status.last_error);
    jsonx_set_time(item, "since", status.since_utc_ms);
    struct json_object *shown = jsonx_set(item, "counters", json_object_new_object());
    for (size_t i = 0; i < ARRAY_LEN(counters); i++)
        jsonx_set_int(shown, counters[i].key, (int64_t)counters[i].value);
    return item;
}

struct json_object *bk_command_sinks_status(struct bk_broker *broker, struct json_object *args,
                                            struct fault *fault)
{
    (void)args, (void)fault;
    struct json_object *result = json_object_new_object();
    struct json_object *items = jsonx_set(result, "items", json_object_new_array());
    for (size_t i = 0; bk_sinks_at(broker->sinks, i); i++)
        json_object_array_add(items, to_json(bk_sink_status(bk_sinks_at(broker->sinks, i))));
    bk_set_runners(items, broker);
    return result;
}
