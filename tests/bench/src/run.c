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
    struct fault fault = { .code = FAULT_UNAVAILABLE };
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(fault.message, sizeof fault.message, format, arguments);
    va_end(arguments);
    crew_fail(run->crew, &fault);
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

void run_init(struct run *run, const struct options *options, struct crew *crew, uint32_t first)
{
    *run = (struct run){ .options = options,
                         .crew = crew,
                         .first = first,
                         .tag = options->tag ? options->tag : crew->tag,
                         .result = json_object_new_object() };
    if (uv_loop_init(&run->loop) || uv_async_init(&run->loop, &run->met, NULL))
        abort();
    uv_timer_init(&run->loop, &run->heartbeat);
    uv_timer_start(&run->heartbeat, on_heartbeat, HEARTBEAT_MS, HEARTBEAT_MS);
    if (options->properties)
        add_typical_properties(&run->properties);
    const char *far_url = options->subscribe_url ? options->subscribe_url : options->url;
    struct fault fault;
    run->failed = !endpoint_init(&run->for_publishers, &run->loop, options->url, options, &fault) ||
                  !endpoint_init(&run->for_subscribers, &run->loop, far_url, options, &fault) ||
                  !logins_init(&run->logins, options, &fault);
    if (run->failed)
        crew_fail(crew, &fault);
    run_sample(run);
    run->shown_ns = uv_hrtime();
    jsonx_set_text(run->result, "load", options->load);
}

void run_deinit(struct run *run)
{
    uv_close((uv_handle_t *)&run->heartbeat, NULL);
    uv_close((uv_handle_t *)&run->met, NULL);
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
    client_ping_due(run);
    while (run->unflushed.first)
        client_flush(CONTAINER_OF(run->unflushed.first, struct client, unflushed));
    uv_run(&run->loop, run->hurried ? UV_RUN_NOWAIT : UV_RUN_ONCE);
    run->hurried = false;
    run->failed |= run->crew->failed;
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

static void meet(struct run *run, void *own, size_t size, void (*merge)(void *sum, const void *own))
{
    unsigned ticket = crew_arrive(run->crew, own, size, merge, &run->met);
    while (!crew_leave(run->crew, ticket, own) && !run->failed)
        run_turn(run);
}

static void add_count(void *sum, const void *own)
{
    *(uint64_t *)sum += *(const uint64_t *)own;
}

static uint64_t total(struct run *run, uint64_t count)
{
    meet(run, &count, sizeof count, add_count);
    return count;
}

static void take_later_sample(void *sum, const void *own)
{
    *(struct sample *)sum = *(const struct sample *)own;
}

struct sample run_sample(struct run *run)
{
    struct sample sample = { .time_ns = uv_hrtime(), .own_cpu_ms = machine_process_cpu_ms() };
    const struct pids *pids = &run->options->pids;
    for (size_t i = 0; i < pids->count; i++)
        if (!usage_add(&sample.broker, pids->ids[i]))
            run_fail(run, "--pid: cannot read the usage of process %d", pids->ids[i]);
    meet(run, &sample, sizeof sample, take_later_sample);
    return sample;
}

void run_report_count(struct run *run, const char *key, uint64_t count)
{
    jsonx_set_int(run->result, key, (int64_t)total(run, count));
}

static void set_per_unit(struct run *run, const char *what, const char *unit, double value)
{
    char *key = mem_printf("%sPer%s", what, unit);
    jsonx_set_real(run->result, key, value);
    free(key);
}

static int64_t thread_cpu_ns(const struct usage *usage, int id)
{
    for (size_t i = 0; i < usage->thread_count; i++)
        if (usage->threads[i].id == id)
            return usage->threads[i].cpu_ns;
    return 0;
}

/* Lists those that took at least a hundredth of the broker's time. */
static void report_threads(struct run *run, const struct sample *from, const struct sample *to,
                           uint64_t count, const char *unit)
{
    struct json_object *list = jsonx_set(run->result, "threadCpuPercent", json_object_new_object());
    int64_t busiest_ns = 0;
    for (size_t i = 0; i < to->broker.thread_count; i++) {
        const struct thread_usage *thread = &to->broker.threads[i];
        int64_t used_ns = thread->cpu_ns - thread_cpu_ns(&from->broker, thread->id);
        busiest_ns = used_ns > busiest_ns ? used_ns : busiest_ns;
        if (used_ns * 100 <= to->broker.cpu_ns - from->broker.cpu_ns)
            continue;
        char *key = mem_printf("%s/%d", thread->name, thread->id);
        jsonx_set_real(list, key, (double)used_ns * 100 / (double)(to->time_ns - from->time_ns));
        free(key);
    }
    if (count)
        set_per_unit(run, "busiestThreadUs", unit, (double)busiest_ns / 1e3 / (double)count);
}

void run_report_cost(struct run *run, const struct sample *from, const struct sample *to,
                     uint64_t count, const char *unit)
{
    count = total(run, count);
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
        if (to->broker.thread_count)
            report_threads(run, from, to, count, unit);
        jsonx_set_int(run->result, "residentBytes", to->broker.resident_bytes);
    }
    jsonx_set_real(run->result, "ownCpuPercent", own_percent);
    jsonx_set_bool(run->result, "benchIsBottleneck",
                   own_percent >= SATURATED_PERCENT * run->crew->size);
}

void run_report_memory(struct run *run, const struct sample *from, const struct sample *to,
                       uint64_t count, const char *unit)
{
    if (!run->options->pids.count)
        return;
    int64_t grown = to->broker.resident_bytes - from->broker.resident_bytes;
    jsonx_set_int(run->result, "residentBytesBefore", from->broker.resident_bytes);
    set_per_unit(run, "bytes", unit, (double)grown / (double)total(run, count));
}

static void add_histogram(void *sum, const void *own)
{
    histogram_merge(sum, own);
}

void run_report_latency(struct run *run, const struct histogram *own_ns)
{
    static const struct {
        const char *name;
        double share;
    } quantiles[] = {
        { "p50", 0.5 }, { "p90", 0.9 }, { "p99", 0.99 }, { "p999", 0.999 }, { "max", 1 }
    };
    struct histogram all_ns = *own_ns;
    meet(run, &all_ns, sizeof all_ns, add_histogram);
    if (!all_ns.count)
        return;
    struct json_object *latency = jsonx_set(run->result, "latencyMs", json_object_new_object());
    for (size_t i = 0; i < ARRAY_LEN(quantiles); i++)
        jsonx_set_real(latency, quantiles[i].name,
                       (double)histogram_quantile(&all_ns, quantiles[i].share) / 1e6);
}

void run_report_faults(struct run *run, uint64_t lost, uint64_t duplicated, uint64_t disordered)
{
    run_report_count(run, "lost", lost);
    run_report_count(run, "duplicated", duplicated);
    run_report_count(run, "disordered", disordered);
    run->unsound = total(run, lost + duplicated + disordered);
}
