#include "brokerd/control/status/sys.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "brokerd/app/broker.h"
#include "brokerd/bridge/bridge.h"
#include "brokerd/core/core.h"
#include "brokerd/core/messages.h"
#include "common/mqtt/topic.h"
#include "common/platform/machine.h"

enum { INTERVAL_MS = 10000, LOAD_COUNT = 9 };

/* A load is a moving average per minute. weight is 1 - exp(-INTERVAL_MS / its span). */
static const struct {
    const char *name;
    double weight;
} spans[] = { { "1min", 0.153518 }, { "5min", 0.032784 }, { "15min", 0.011050 } };

struct figure {
    const char *name;
    uint64_t value;
};

struct load {
    uint64_t count;
    double averages[ARRAY_LEN(spans)];
};

struct bk_sys {
    struct bk_broker *broker;
    uv_timer_t timer;
    int64_t most_memory_bytes;
    struct load loads[LOAD_COUNT];
    struct buf topic;
    struct buf bridge_names; /* each with its NUL: those that have a topic */
};

/* The retained value is the record of what was last published. */
static void publish(struct bk_sys *sys, const char *name, const char *text)
{
    struct bk_core *core = sys->broker->core;
    sys->topic.len = 0;
    buf_printf(&sys->topic, "$SYS/broker/%s", name);
    struct bytes topic = buf_bytes(&sys->topic);
    const struct tree_node *node = bk_core_find_retained(core, topic);
    struct bytes last = node ? bk_core_retained_content(node).payload : BYTES("");
    if (!bytes_equal(last, bytes_str(text)))
        bk_core_publish_sys(core, topic, bytes_str(text));
}

__attribute__((format(printf, 3, 4))) static void
publish_number(struct bk_sys *sys, const char *name, const char *format, ...)
{
    char text[64];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(text, sizeof text, format, args);
    va_end(args);
    publish(sys, name, text);
}

static void publish_figures(struct bk_sys *sys, const struct bk_stats *s)
{
    const struct figure figures[] = {
        { "clients/connected", s->connected },
        { "clients/active", s->connected },
        { "clients/disconnected", s->offline },
        { "clients/inactive", s->offline },
        { "clients/total", s->connected + s->offline },
        { "clients/maximum", s->most_connected },
        { "clients/expired", s->sessions_expired },
        { "messages/received", s->received.packets },
        { "messages/sent", s->sent.packets },
        { "bytes/received", s->received.bytes },
        { "bytes/sent", s->sent.bytes },
        { "publish/messages/received", s->received.messages },
        { "publish/messages/sent", s->sent.messages },
        { "publish/messages/dropped", s->dropped },
        { "publish/bytes/received", s->received.payload_bytes },
        { "publish/bytes/sent", s->sent.payload_bytes },
        { "messages/stored", s->held_messages },
        { "store/messages/count", s->held_messages },
        { "store/messages/bytes", s->held_bytes },
        { "retained messages/count", s->retained_messages },
        { "subscriptions/count", s->subscriptions - s->shared_subscriptions },
        { "shared_subscriptions/count", s->shared_subscriptions },
        { "packet/out/count", s->queued_messages },
        { "packet/out/bytes", s->queued_bytes },
        { "connections/socket/count", s->sockets },
    };
    for (size_t i = 0; i < ARRAY_LEN(figures); i++)
        publish_number(sys, figures[i].name, "%" PRIu64, figures[i].value);
}

static void publish_loads(struct bk_sys *sys, const struct bk_stats *s)
{
    const struct figure counters[LOAD_COUNT] = {
        { "messages/received", s->received.packets },
        { "messages/sent", s->sent.packets },
        { "publish/received", s->received.messages },
        { "publish/sent", s->sent.messages },
        { "publish/dropped", s->dropped },
        { "bytes/received", s->received.bytes },
        { "bytes/sent", s->sent.bytes },
        { "sockets", s->sockets },
        { "connections", s->accepted + s->refused },
    };
    for (size_t i = 0; i < LOAD_COUNT; i++) {
        struct load *load = &sys->loads[i];
        double per_minute = (double)(counters[i].value - load->count) * 60000 / INTERVAL_MS;
        load->count = counters[i].value;
        for (size_t span = 0; span < ARRAY_LEN(spans); span++) {
            char name[64];
            load->averages[span] += spans[span].weight * (per_minute - load->averages[span]);
            (void)snprintf(name, sizeof name, "load/%s/%s", counters[i].name, spans[span].name);
            publish_number(sys, name, "%.2f", load->averages[span]);
        }
    }
}

static void publish_memory(struct bk_sys *sys)
{
    int64_t bytes = machine_process_rss_bytes();
    if (bytes < 0)
        return;
    if (bytes > sys->most_memory_bytes)
        sys->most_memory_bytes = bytes;
    publish_number(sys, "heap/current", "%" PRId64, bytes);
    publish_number(sys, "heap/maximum", "%" PRId64, sys->most_memory_bytes);
}

static void publish_bridge(struct bk_sys *sys, const char *bridge, const char *state)
{
    char *name = mem_printf("connection/%s/state", bridge);
    if (topic_name_valid(bytes_str(name)))
        publish(sys, name, state);
    free(name);
}

static bool bridge_exists(const struct bk_bridges *bridges, const char *name)
{
    struct bk_bridge_status status;
    for (size_t i = 0; bk_bridges_status(bridges, i, &status); i++) {
        if (strcmp(status.name, name) == 0)
            return true;
    }
    return false;
}

static void publish_bridges(struct bk_sys *sys, const struct bk_bridges *bridges)
{
    for (size_t at = 0; at < sys->bridge_names.len;) {
        const char *name = (const char *)sys->bridge_names.ptr + at;
        if (!bridge_exists(bridges, name))
            publish_bridge(sys, name, "");
        at += strlen(name) + 1;
    }
    sys->bridge_names.len = 0;
    struct bk_bridge_status status;
    for (size_t i = 0; bk_bridges_status(bridges, i, &status); i++) {
        bool up = status.state == BK_BRIDGE_CONNECTED || status.state == BK_BRIDGE_STALLED;
        /* Only the node that runs it can tell. */
        publish_bridge(sys, status.name, status.state == BK_BRIDGE_STANDBY ? "" : up ? "1" : "0");
        buf_append(&sys->bridge_names, bytes_of(status.name, strlen(status.name) + 1));
    }
}

static void publish_all(uv_timer_t *timer)
{
    struct bk_sys *sys = timer->data;
    const struct bk_core *core = sys->broker->core;
    bk_broker_wake(sys->broker);
    publish(sys, "version", "elxmqttbroker version " ELX_VERSION);
    publish_number(sys, "uptime", "%" PRId64 " seconds",
                   (bk_core_now_ms(core) - sys->broker->started_ms + 500) / 1000);
    struct bk_stats stats = bk_core_stats(core);
    publish_figures(sys, &stats);
    publish_loads(sys, &stats);
    publish_memory(sys);
    publish_bridges(sys, sys->broker->bridges);
}

struct bk_sys *bk_sys_open(struct bk_broker *broker)
{
    struct bk_sys *sys = mem_zalloc(sizeof *sys);
    sys->broker = broker;
    uv_timer_init(broker->loop, &sys->timer);
    sys->timer.data = sys;
    uv_timer_start(&sys->timer, publish_all, 0, INTERVAL_MS);
    return sys;
}

static void timer_closed(uv_handle_t *timer)
{
    struct bk_sys *sys = timer->data;
    buf_deinit(&sys->topic);
    buf_deinit(&sys->bridge_names);
    free(sys);
}

void bk_sys_close(struct bk_sys *sys)
{
    uv_close((uv_handle_t *)&sys->timer, timer_closed);
}
