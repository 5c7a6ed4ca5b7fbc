#include "brokerd/control/status/events.h"

#include <stdlib.h>

#include "brokerd/app/broker.h"
#include "brokerd/base/events.h"
#include "common/base/mem.h"
#include "common/config/config.h"
#include "common/platform/file.h"
#include "common/text/jsonx.h"
#include "common/text/log.h"
#include "proto-ipc/rpc/leftover.h"

enum { DEFAULT_EVENTS = 500, MAX_EVENTS = 5000, MAX_EARLIER_SIZE = 16 << 20 };

static struct json_object *event_to_json(const struct bk_event_entry *entry)
{
    const struct bk_event *event = &entry->event;
    char peer[ADDRESS_TEXT_MAX];
    struct json_object *item = json_object_new_object();
    jsonx_set_int(item, "serial", (int64_t)entry->serial);
    jsonx_set_int(item, "fold", (int64_t)entry->fold);
    jsonx_set_int(item, "time", entry->time_ms);
    jsonx_set_text(item, "type", event_type_name(event->type));
    jsonx_set_text(item, "reason", reason_name(event->reason));
    jsonx_set_bytes(item, "clientId", event->client_id);
    jsonx_set_bytes(item, "username", event->username);
    jsonx_set_text(item, "address", event->peer ? address_format(event->peer, peer) : "");
    jsonx_set_text(item, "detail", event->detail);
    jsonx_set_int(item, "count", (int64_t)event->count);
    return item;
}

static struct json_object *read_batch(struct bk_events *events, uint64_t after, uint64_t limit)
{
    const struct bk_event_entry *entry = bk_events_after(events, after);
    struct json_object *result = json_object_new_object();
    jsonx_set_text(result, "boot", bk_events_boot(events));
    jsonx_set_int(result, "lost", entry ? (int64_t)(entry->serial - after - 1) : 0);
    struct json_object *items = jsonx_set(result, "items", json_object_new_array());
    for (; entry && limit; entry = bk_events_next(entry), limit--) {
        json_object_array_add(items, event_to_json(entry));
        after = entry->serial;
    }
    jsonx_set_int(result, "next", (int64_t)after);
    jsonx_set_bool(result, "more", entry != NULL);
    return result;
}

/* Asking for what follows an event frees it, so a reply that is lost can be asked for again. */
struct json_object *bk_command_events_read(struct bk_broker *broker, struct json_object *args,
                                           struct fault *fault)
{
    const char *boot = "";
    uint64_t after = 0;
    uint64_t limit = DEFAULT_EVENTS;
    if (!jsonx_read_text(args, "boot", &boot, fault) ||
        !jsonx_read_uint(args, "after", 0, INT64_MAX, &after, fault) ||
        !jsonx_read_uint(args, "limit", 1, MAX_EVENTS, &limit, fault))
        return NULL;
    if (strcmp(boot, bk_events_boot(broker->events)) != 0)
        after = 0;
    return read_batch(broker->events, after, limit);
}

/* The file is still there if adminsrv has been down since an earlier stop. */
static void add_to_leftover(const char *path, struct bytes text)
{
    struct fault fault;
    struct buf earlier = { 0 };
    bool kept = file_read(path, MAX_EARLIER_SIZE, &earlier, &fault);
    if (!kept && fault.code != FAULT_NOT_FOUND)
        log_warn("the uncollected events of earlier runs are lost: %s", fault.message);
    const struct bytes parts[] = { kept ? buf_bytes(&earlier) : BYTES(""), text };
    if (!file_replace_parts(path, parts, ARRAY_LEN(parts), &fault))
        log_warn("the last events are lost: %s", fault.message);
    buf_deinit(&earlier);
}

void bk_control_leave_events(struct bk_broker *broker)
{
    struct buf text = { 0 };
    bk_events_end_runs(broker->events);
    for (uint64_t after = 0; bk_events_after(broker->events, after);) {
        struct json_object *batch = read_batch(broker->events, after, DEFAULT_EVENTS);
        after = json_object_get_uint64(jsonx_get(batch, "next"));
        buf_append(&text, jsonx_print(batch));
        buf_append(&text, BYTES("\n"));
        json_object_put(batch);
    }
    char *path = file_path_join(broker->config->data_dir, IPC_LEFTOVER_FILE);
    if (text.len)
        add_to_leftover(path, buf_bytes(&text));
    free(path);
    buf_deinit(&text);
}
