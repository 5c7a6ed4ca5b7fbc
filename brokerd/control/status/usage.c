#include "brokerd/control/status/usage.h"

#include "brokerd/app/broker.h"
#include "brokerd/control/request/job.h"
#include "brokerd/core/api/receiver_type.h"
#include "brokerd/core/core.h"
#include "brokerd/core/usage.h"

enum { OWNERS_OF_EACH_TOTAL = 10 };

static const char *const total_names[BK_TOTAL_COUNT] = {
    [BK_TOTAL_QUEUED] = "queuedBytes",
    [BK_TOTAL_QOS0] = "qos0Bytes",
    [BK_TOTAL_IN_FLIGHT] = "inFlightBytes",
    [BK_TOTAL_WINDOW] = "windowBytes",
    [BK_TOTAL_PAYLOADS] = "payloadBytes",
    [BK_TOTAL_RETAINED] = "retainedBytes",
    [BK_TOTAL_RETAINED_MEMORY] = "retainedMemoryBytes",
    [BK_TOTAL_DELAYED] = "delayedBytes",
    [BK_TOTAL_DELAYED_MEMORY] = "delayedMemoryBytes",
    [BK_TOTAL_DELAYED_MESSAGES] = "delayedMessages",
    [BK_TOTAL_SESSIONS] = "sessionBytes",
    [BK_TOTAL_OFFLINE_SESSIONS] = "offlineSessions",
    [BK_TOTAL_BUFFERS] = "bufferBytes",
};

static struct json_object *add_item(struct json_object *list)
{
    struct json_object *item = json_object_new_object();
    json_object_array_add(list, item);
    return item;
}

static void set_names(struct json_object *item, uint8_t kind, const char *label, struct bytes name,
                      struct bytes username)
{
    const char *plain = kind == BK_KIND_GROUP ? "group" : "receiver";
    bool client = kind == BK_KIND_CLIENT || kind == BK_KIND_WILL;
    jsonx_set_text(item, "kind", client ? "client" : label ? label : plain);
    jsonx_set_bytes(item, "name", name);
    jsonx_set_bytes(item, "username", username);
}

static struct json_object *describe_queue(const struct bk_core *core,
                                          const struct bk_usage_queue *queue)
{
    struct json_object *item = json_object_new_object();
    int64_t age_ms = queue->oldest_utc_ms ? bk_core_utc_ms(core) - queue->oldest_utc_ms : 0;
    set_names(item, queue->kind, queue->label, queue->name, queue->username);
    jsonx_set_bool(item, "online", queue->online);
    jsonx_set_int(item, "messages", (int64_t)queue->messages);
    jsonx_set_int(item, "bytes", (int64_t)queue->bytes);
    jsonx_set_int(item, "messagesOnDisk", (int64_t)queue->messages_on_disk);
    jsonx_set_int(item, "oldestAgeSeconds", age_ms > 0 ? age_ms / 1000 : 0);
    jsonx_set_int(item, "percentFull", (int64_t)queue->fill / 10);
    return item;
}

static struct json_object *list_queues(struct bk_core *core,
                                       size_t (*find)(struct bk_core *, struct bk_usage_queue *))
{
    struct bk_usage_queue queues[BK_USAGE_MAX];
    struct json_object *list = json_object_new_array();
    for (size_t i = 0, count = find(core, queues); i < count; i++)
        json_object_array_add(list, describe_queue(core, &queues[i]));
    return list;
}

static struct json_object *list_totals(const struct bk_usage *usage)
{
    struct json_object *list = json_object_new_array();
    for (size_t i = 0; i < BK_TOTAL_COUNT; i++) {
        struct json_object *item = add_item(list);
        jsonx_set_text(item, "name", total_names[i]);
        jsonx_set_int(item, "used", (int64_t)usage->totals[i].used);
        jsonx_set_int(item, "limit", (int64_t)usage->totals[i].limit);
    }
    return list;
}

static struct json_object *describe_owner(const struct bk_usage_owner *owner)
{
    struct json_object *item = json_object_new_object();
    jsonx_set_text(item, "source", bk_source_name(owner->source));
    jsonx_set_bytes(item, "username", owner->name);
    jsonx_set_int(item, "queuedBytes", (int64_t)owner->queued_bytes);
    jsonx_set_int(item, "retainedBytes", (int64_t)owner->retained_bytes);
    jsonx_set_int(item, "delayedBytes", (int64_t)owner->delayed_bytes);
    jsonx_set_int(item, "sessionBytes", (int64_t)owner->session_bytes);
    jsonx_set_int(item, "offlineSessions", (int64_t)owner->offline_sessions);
    return item;
}

/* Those who hold most of any total, each once. */
static struct json_object *list_owners(struct bk_core *core)
{
    static const enum bk_total totals[] = { BK_TOTAL_QUEUED, BK_TOTAL_RETAINED, BK_TOTAL_DELAYED,
                                            BK_TOTAL_OFFLINE_SESSIONS, BK_TOTAL_SESSIONS };
    struct bk_usage_owner listed[ARRAY_LEN(totals) * OWNERS_OF_EACH_TOTAL];
    struct json_object *list = json_object_new_array();
    size_t listed_count = 0;
    for (size_t t = 0; t < ARRAY_LEN(totals); t++) {
        struct bk_usage_owner owners[BK_USAGE_MAX];
        size_t count = bk_core_largest_owners(core, totals[t], owners);
        for (size_t i = 0; i < count && i < OWNERS_OF_EACH_TOTAL; i++) {
            size_t known = 0;
            while (known < listed_count && (listed[known].source != owners[i].source ||
                                            !bytes_equal(listed[known].name, owners[i].name)))
                known++;
            if (known < listed_count)
                continue;
            listed[listed_count++] = owners[i];
            json_object_array_add(list, describe_owner(&owners[i]));
        }
    }
    return list;
}

static void add_losses(struct json_object *reply, const struct bk_core *core)
{
    struct bk_loss losses[BK_USAGE_MAX];
    uint64_t others;
    size_t count = bk_core_losses(core, losses, &others);
    struct json_object *list = jsonx_set(reply, "losses", json_object_new_array());
    for (size_t i = 0; i < count; i++) {
        struct json_object *item = add_item(list);
        set_names(item, losses[i].kind, bk_core_label(core, losses[i].kind), losses[i].name,
                  losses[i].username);
        jsonx_set_text(item, "reason", reason_name(losses[i].reason));
        jsonx_set_int(item, "messages", (int64_t)losses[i].count);
        jsonx_set_time(item, "lastAt", losses[i].last_utc_ms);
    }
    jsonx_set_int(reply, "lostByOthers", (int64_t)others);
}

struct json_object *bk_command_usage(struct bk_broker *broker, struct json_object *args,
                                     struct fault *fault)
{
    (void)args;
    (void)fault;
    struct bk_core *core = broker->core;
    struct bk_usage usage = bk_core_usage(core);
    struct bk_usage_queue first;
    struct json_object *reply = json_object_new_object();
    jsonx_set_int(reply, "maxMemoryBytes", (int64_t)usage.memory_limit_bytes);
    jsonx_set_int(reply, "queuedOnDiskBytes", (int64_t)usage.queued_on_disk_bytes);
    jsonx_set(reply, "totals", list_totals(&usage));
    jsonx_set(reply, "backlogs", list_queues(core, bk_core_longest_queues));
    jsonx_set(reply, "fullest", list_queues(core, bk_core_fullest_queues));
    jsonx_set(reply, "firstToLose",
              bk_core_first_to_lose(core, &first) ? describe_queue(core, &first) : NULL);
    jsonx_set(reply, "owners", list_owners(core));
    add_losses(reply, core);
    return reply;
}

void bk_command_losses_clear(struct bk_broker *broker, struct json_object *args,
                             struct ipc_call *call)
{
    (void)args;
    struct fault fault;
    if (!bk_check_store(broker, &fault)) {
        ipc_call_fail(call, &fault);
        return;
    }
    bk_core_clear_losses(broker->core);
    bk_reply_when_stored(broker, call, json_object_new_object());
}
