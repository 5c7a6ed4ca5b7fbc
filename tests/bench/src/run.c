#include "tests/bench/src/run.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

#include "common/platform/machine.h"
#include "tests/bench/src/client.h"

enum { HEARTBEAT_MS = 20, SATURATED_PERCENT = 90 };

void run_fail(struct run *run, const char *format, ...)
{
    if (run->failed)
        return;
    run->failed = true;
    run->fault.code = FAULT_UNAVAILABLE;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(run->fault.message, sizeof run->fault.message, format, arguments);
    va_end(arguments);
}

/* It only makes the loop turn, so that waits can look at the time. */
static void on_heartbeat(uv_timer_t *timer)
{
    (void)timer;
}

static void add_typical_properties(struct buf *out)
{
    mqtt_add_number(out, MQTT_PROP_MESSAGE_EXPIRY, 3600);
    mqtt_add_value(out, MQTT_PROP_CONTENT_TYPE, BYTES("application/octet-stream"));
    mqtt_add_user_property(out, BYTES("site"), BYTES("north"));
    mqtt_add_user_property(out, BYTES("unit"), BYTES("celsius"));
}

void run_init(struct run *run, const struct options *options)
{
    *run = (struct run){ .options = options, .result = json_object_new_object() };
    if (uv_loop_init(&run->loop) || uv_random(NULL, NULL, &run->tag, sizeof run->tag, 0, NULL))
        abort();
    uv_timer_init(&run->loop, &run->heartbeat);
    uv_timer_start(&run->heartbeat, on_heartbeat, HEARTBEAT_MS, HEARTBEAT_MS);
    if (options->properties)
        add_typical_properties(&run->properties);
    const char *far_url = options->subscribe_url ? options->subscribe_url : options->url;
    run->failed =
        !endpoint_init(&run->for_publishers, &run->loop, options->url, options, &run->fault) ||
        !endpoint_init(&run->for_subscribers, &run->loop, far_url, options, &run->fault) ||
        !logins_init(&run->logins, options, &run->fault);
    run_sample(run);
    run->shown_ns = uv_hrtime();
    jsonx_set_text(run->result, "load", options->load);
}

void run_deinit(struct run *run)
{
    uv_close((uv_handle_t *)&run->heartbeat, NULL);
    uv_run(&run->loop, UV_RUN_DEFAULT);
    uv_loop_close(&run->loop);
    endpoint_deinit(&run->for_publishers);
    endpoint_deinit(&run->for_subscribers);
    logins_deinit(&run->logins);
    buf_deinit(&run->properties);
    json_object_put(run->result);
}

void run_turn(struct run *run)
{
    while (run->unflushed.first)
        client_flush(CONTAINER_OF(run->unflushed.first, struct client, unflushed));
    uv_run(&run->loop, UV_RUN_ONCE);
}

void run_show(struct run *run, const char *what, uint64_t count)
{
    uint64_t now_ns = uv_hrtime();
    if (!run->options->progress || (double)(now_ns - run->shown_ns) < NS_PER_S)
        return;
    run->shown_ns = now_ns;
    (void)fprintf(stderr, "%s: %" PRIu64 "\n", what, count);
}

bool run_persists(struct run *run, struct patience *patience, const char *what, uint64_t count)
{
    uint64_t now_ns = uv_hrtime();
    if (!patience->since_ns || count != patience->count)
        *patience = (struct patience){ count, now_ns };
    run_show(run, what, count);
    return !run->failed &&
           (double)(now_ns - patience->since_ns) < run->options->timeout_s * NS_PER_S;
}

struct sample run_sample(struct run *run)
{
    struct sample sample = { .time_ns = uv_hrtime(), .own_cpu_ms = machine_process_cpu_ms() };
    const struct pids *pids = &run->options->pids;
    for (size_t i = 0; i < pids->count; i++)
        if (!usage_add(&sample.broker, pids->ids[i]))
            run_fail(run, "--pid: cannot read the usage of process %d", pids->ids[i]);
    return sample;
}

static void set_per_unit(struct run *run, const char *what, const char *unit, double value)
{
    char *key = mem_printf("%sPer%s", what, unit);
    jsonx_set_real(run->result, key, value);
    free(key);
}

void run_report_cost(struct run *run, const struct sample *from, const struct sample *to,
                     uint64_t count, const char *unit)
{
    double seconds = (double)(to->time_ns - from->time_ns) / NS_PER_S;
    double own_percent = (double)(to->own_cpu_ms - from->own_cpu_ms) / 10 / seconds;
    double broker_ns = (double)(to->broker.cpu_ns - from->broker.cpu_ns);
    jsonx_set_real(run->result, "seconds", seconds);
    if (count)
        jsonx_set_real(run->result, "perSecond", (double)count / seconds);
    if (run->options->pids.count) {
        if (count)
            set_per_unit(run, "cpuUs", unit, broker_ns / 1e3 / (double)count);
        jsonx_set_real(run->result, "cpuPercent", broker_ns / NS_PER_S / seconds * 100);
        jsonx_set_int(run->result, "residentBytes", to->broker.resident_bytes);
    }
    jsonx_set_real(run->result, "ownCpuPercent", own_percent);
    jsonx_set_bool(run->result, "benchIsBottleneck", own_percent >= SATURATED_PERCENT);
}

void run_report_memory(struct run *run, const struct sample *from, const struct sample *to,
                       uint64_t count, const char *unit)
{
    if (!run->options->pids.count)
        return;
    int64_t grown = to->broker.resident_bytes - from->broker.resident_bytes;
    jsonx_set_int(run->result, "residentBytesBefore", from->broker.resident_bytes);
    set_per_unit(run, "bytes", unit, (double)grown / (double)count);
}

void run_report_latency(struct run *run, const struct histogram *latency_ns)
{
    static const struct {
        const char *name;
        double share;
    } quantiles[] = {
        { "p50", 0.5 }, { "p90", 0.9 }, { "p99", 0.99 }, { "p999", 0.999 }, { "max", 1 }
    };
    if (!latency_ns->count)
        return;
    struct json_object *latency = jsonx_set(run->result, "latencyMs", json_object_new_object());
    for (size_t i = 0; i < ARRAY_LEN(quantiles); i++)
        jsonx_set_real(latency, quantiles[i].name,
                       (double)histogram_quantile(latency_ns, quantiles[i].share) / 1e6);
}

void run_report_faults(struct run *run, uint64_t lost, uint64_t duplicated, uint64_t disordered)
{
    jsonx_set_int(run->result, "lost", (int64_t)lost);
    jsonx_set_int(run->result, "duplicated", (int64_t)duplicated);
    jsonx_set_int(run->result, "disordered", (int64_t)disordered);
    run->unsound = lost || duplicated || disordered;
}
