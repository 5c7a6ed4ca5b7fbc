#include "brokerd/control/status/stats.h"

#include <math.h>

#include "brokerd/app/broker.h"
#include "brokerd/core/core.h"
#include "brokerd/history/history.h"
#include "common/platform/machine.h"
#include "common/text/jsonx.h"

struct figure {
    const char *group; /* NULL for the top level */
    const char *key;
    uint64_t value;
};

static struct json_object *group_of(struct json_object *root, const char *name)
{
    struct json_object *group = name ? jsonx_get(root, name) : root;
    return group ? group : jsonx_set(root, name, json_object_new_object());
}

static void add_figures(struct json_object *root, const struct bk_core *core)
{
    const struct bk_stats s = bk_core_stats(core);
    const struct figure figures[] = {
        { "clients", "connected", s.connected },
        { "clients", "offline", s.offline },
        { "clients", "maximum", s.most_connected },
        { "connections", "accepted", s.accepted },
        { "connections", "refused", s.refused },
        { NULL, "subscriptions", s.subscriptions },
        { NULL, "retained", s.retained_messages },
        { NULL, "retainedBytes", s.retained_bytes },
        { NULL, "delayed", s.delayed_messages },
        { "queued", "messages", s.queued_messages },
        { "queued", "bytes", s.queued_bytes },
        { "messages", "received", s.received.messages },
        { "messages", "sent", s.sent.messages },
        { "messages", "dropped", s.dropped },
        { "bytes", "received", s.received.bytes },
        { "bytes", "sent", s.sent.bytes },
        { "rules", "rewritten", s.rewritten },
        { "rules", "autoSubscribed", s.auto_subscribed },
        { "rules", "limited", s.drops[REASON_TOPIC_LIMIT] },
        { "rules", "throttled", s.throttled },
    };
    for (size_t i = 0; i < ARRAY_LEN(figures); i++)
        jsonx_set_int(group_of(root, figures[i].group), figures[i].key, (int64_t)figures[i].value);

    struct json_object *drops = group_of(root, "drops");
    for (enum reason reason = 0; reason < REASON_COUNT; reason++) {
        if (s.drops[reason])
            jsonx_set_int(drops, reason_name(reason), (int64_t)s.drops[reason]);
    }
}

static void add_process(struct json_object *process, const struct bk_broker *broker)
{
    int64_t memory_bytes = machine_process_rss_bytes();
    int64_t cpu_ms = machine_process_cpu_ms();
    jsonx_set_int(process, "uptimeSeconds",
                  (bk_core_now_ms(broker->core) - broker->started_ms) / 1000);
    jsonx_set_int(process, "ioThreads", broker->io_threads);
    jsonx_set(process, "memoryBytes",
              memory_bytes < 0 ? NULL : json_object_new_int64(memory_bytes));
    jsonx_set_real(process, "cpuSeconds", cpu_ms < 0 ? NAN : (double)cpu_ms / 1000);
}

struct json_object *bk_command_stats(struct bk_broker *broker, struct json_object *args,
                                     struct fault *fault)
{
    (void)args;
    (void)fault;
    struct json_object *stats = json_object_new_object();
    add_process(group_of(stats, "broker"), broker);
    add_figures(stats, broker->core);
    struct json_object *store = group_of(stats, "store");
    jsonx_set_bool(store, "enabled", broker->store != NULL);
    jsonx_set_bool(store, "failing", broker->store_failing);
    if (broker->store_failing)
        jsonx_set_bytes(store, "error", bytes_str(broker->store_error));
    jsonx_set(stats, "history", bk_history_status(broker->history));
    return stats;
}
