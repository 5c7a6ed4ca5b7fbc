#include "adminsrv/monitor/collector.h"

#include <inttypes.h>
#include <stdlib.h>

#include "adminsrv/base/app.h"
#include "adminsrv/db/raise.h"
#include "adminsrv/monitor/problems.h"
#include "adminsrv/state/state.h"
#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/config/config.h"
#include "common/platform/file.h"
#include "common/text/jsonx.h"
#include "common/text/log.h"
#include "proto-ipc/rpc/leftover.h"

/* An event takes some 2 kB as JSON, in both daemons. */
enum { BATCH = 200, TIMEOUT_MS = 2000, MAX_LEFTOVER_SIZE = 256 << 20 };

void adm_collector_init(struct adm_collector *collector, struct adm_app *app)
{
    collector->app = app;
    collector->roll_call = (struct adm_roll_call){ .app = app };
    collector->cursor = adm_events_cursor(app->events);
    collector->leftover_path = file_path_join(app->config->data_dir, IPC_LEFTOVER_FILE);
    uv_mutex_init(&collector->lock);
}

void adm_collector_deinit(struct adm_collector *collector)
{
    adm_roll_call_deinit(&collector->roll_call);
    free(collector->leftover_path);
    uv_mutex_destroy(&collector->lock);
}

static const char *text_of(struct json_object *object, const char *key)
{
    return json_object_get_string(jsonx_get(object, key));
}

static int64_t number_of(struct json_object *object, const char *key)
{
    return json_object_get_int64(jsonx_get(object, key));
}

static struct adm_event event_of(struct json_object *item)
{
    int64_t fold = number_of(item, "fold");
    return (struct adm_event){
        .time_ms = number_of(item, "time"),
        .type = text_of(item, "type"),
        .reason = text_of(item, "reason"),
        .client_id = text_of(item, "clientId"),
        .username = text_of(item, "username"),
        .address = text_of(item, "address"),
        .detail = text_of(item, "detail"),
        .count = number_of(item, "count"),
        .serial = fold ? fold : number_of(item, "serial"),
        .folds = fold != 0,
    };
}

static struct json_object *ask(const struct adm_collector *collector)
{
    struct fault ignored; /* the monitor notices when brokerd is down */
    struct json_object *args = json_object_new_object();
    if (collector->cursor.boot[0])
        jsonx_set(args, "boot", jsonx_parse(bytes_str(collector->cursor.boot), &ignored));
    jsonx_set_int(args, "after", collector->cursor.serial);
    jsonx_set_int(args, "limit", BATCH);
    return adm_state_call(collector->app->state, "events.read", args, TIMEOUT_MS, &ignored);
}

static bool store(struct adm_collector *collector, struct json_object *result)
{
    struct adm_app *app = collector->app;
    struct json_object *items = jsonx_get(result, "items");
    size_t count =
        json_object_is_type(items, json_type_array) ? json_object_array_length(items) : 0;
    int64_t lost = number_of(result, "lost");
    if (!count && !lost)
        return true;

    struct adm_event *batch = mem_alloc((count + 1) * sizeof *batch);
    for (size_t i = 0; i < count; i++) {
        batch[i] = event_of(json_object_array_get_idx(items, i));
        if (bytes_equal(bytes_str(batch[i].reason), bytes_str(reason_name(REASON_STORE_CORRUPT))))
            adm_problems_report(app->problems,
                                adm_problem_make(ADM_PROBLEM_STORE_CORRUPT, "broker.db", "%.*s",
                                                 BYTES_ARG(bytes_str(batch[i].detail))),
                                clock_monotonic_ms());
    }
    struct adm_event_cursor cursor = { .serial = number_of(result, "next") };
    bytes_copy_text(cursor.boot, sizeof cursor.boot, jsonx_print(jsonx_get(result, "boot")));
    bool stored = adm_events_add_batch(app->events, batch, count, lost > 0, &cursor);
    free(batch);
    if (!stored)
        return false;
    collector->cursor = cursor;
    if (lost)
        adm_events_raise(app->events, EVENT_SYSTEM, REASON_EVENTS_LOST,
                         "%" PRId64 " events were overwritten before they could be collected",
                         lost);
    return true;
}

static bool is_same_run(const struct adm_collector *collector, struct json_object *result)
{
    return bytes_equal(jsonx_print(jsonx_get(result, "boot")), bytes_str(collector->cursor.boot));
}

/* The file was written without knowing how far we had got, and may be read twice. */
static void start_at_cursor(const struct adm_collector *collector, struct json_object *result,
                            struct json_object *items)
{
    int64_t after = is_same_run(collector, result) ? collector->cursor.serial : 0;
    size_t count = json_object_array_length(items);
    size_t known = 0;
    while (known < count && number_of(json_object_array_get_idx(items, known), "serial") <= after)
        known++;
    if (known)
        json_object_array_del_idx(items, 0, known);
    struct json_object *first = json_object_array_get_idx(items, 0);
    jsonx_set_int(result, "lost", first ? number_of(first, "serial") - after - 1 : 0);
}

static bool store_line(struct adm_collector *collector, struct bytes line)
{
    struct fault fault;
    struct json_object *result = jsonx_parse(line, &fault);
    struct json_object *items = jsonx_get(result, "items");
    bool ok = true;
    if (json_object_is_type(items, json_type_array)) {
        start_at_cursor(collector, result, items);
        ok = store(collector, result);
    } else {
        log_warn("%s has a damaged line", collector->leftover_path);
    }
    json_object_put(result);
    return ok;
}

/* False while admin.db cannot take them. */
static bool take_leftover(struct adm_collector *collector)
{
    struct buf text = { 0 };
    struct fault fault;
    bool found = file_read(collector->leftover_path, MAX_LEFTOVER_SIZE, &text, &fault);
    bool ok = true;
    for (struct bytes rest = found ? buf_bytes(&text) : BYTES(""); ok && rest.len;) {
        const uint8_t *end = memchr(rest.ptr, '\n', rest.len);
        size_t len = end ? (size_t)(end - rest.ptr) + 1 : rest.len;
        ok = store_line(collector, bytes_of(rest.ptr, len));
        rest = bytes_skip(rest, len);
    }
    buf_deinit(&text);
    if (found && ok) {
        uv_fs_t request;
        uv_fs_unlink(NULL, &request, collector->leftover_path, NULL);
        uv_fs_req_cleanup(&request);
    }
    return ok;
}

void adm_collector_take_leftover(struct adm_collector *collector)
{
    uv_mutex_lock(&collector->lock);
    if (take_leftover(collector) && !adm_state_broker_up(collector->app->state))
        adm_roll_call_broker_down(&collector->roll_call);
    uv_mutex_unlock(&collector->lock);
}

bool adm_collector_step(struct adm_collector *collector)
{
    uv_mutex_lock(&collector->lock);
    int64_t asked_ms = clock_utc_ms();
    struct json_object *result = ask(collector);
    /* What the last run left comes before the first events of this one. */
    bool ready = (result && is_same_run(collector, result)) || take_leftover(collector);
    bool stored = ready && result && store(collector, result);
    bool more = stored && json_object_get_boolean(jsonx_get(result, "more"));
    if (stored && !more)
        more = adm_roll_call_caught_up(&collector->roll_call, asked_ms);
    uv_mutex_unlock(&collector->lock);
    json_object_put(result);
    return more;
}
