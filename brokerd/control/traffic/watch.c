#include "brokerd/control/traffic/watch.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "brokerd/app/broker.h"
#include "brokerd/control/request/items.h"
#include "brokerd/control/request/message_json.h"
#include "brokerd/core/receiver.h"
#include "common/base/random.h"

enum {
    KIND = 4,
    MAX_WATCHES = 64,
    MAX_ITEMS = 500, /* these two between two reads */
    MAX_BYTES = 1 << 20,
    ABANDONED_MS = 60000,
};

struct watch {
    struct bk_receiver receiver;
    struct bk_core *core;
    struct list_node by_last_read;
    uint64_t id;
    int64_t read_ms;
    size_t max_payload;
    struct bk_items items;
    int64_t skipped;
};

struct bk_watches {
    struct bk_broker *broker;
    struct list all; /* the longest unread first */
    size_t count;
    uint64_t last_id;
    uv_timer_t timer;
};

static struct watch *watch_of(struct list_node *node)
{
    return CONTAINER_OF(node, struct watch, by_last_read);
}

/* It always has room, so a watch never slows or queues anything. */
static enum reason collect(struct bk_receiver *receiver, struct bk_handover *handover)
{
    struct watch *watch = CONTAINER_OF(receiver, struct watch, receiver);
    const struct bk_content *content = handover->content;
    if (watch->items.count == MAX_ITEMS || watch->items.text.len >= MAX_BYTES) {
        watch->skipped++;
        return REASON_NONE;
    }
    struct json_object *item = bk_message_to_json(content, watch->max_payload);
    jsonx_set_time(item, "time", bk_core_utc_ms(watch->core));
    jsonx_set_bool(item, "retain", content->retain);
    bk_message_add_properties(item, watch->core, content);
    bk_items_add(&watch->items, item);
    return REASON_NONE;
}

static void attach(struct watch *watch, struct bytes filter)
{
    static const struct bk_receiver_type type = {
        .kind = KIND, .needs_sender = true, .observer = true, .send = collect
    };
    char name[24];
    (void)snprintf(name, sizeof name, "%" PRIu64, watch->id);
    bk_receiver_attach(watch->core, &watch->receiver, &type, bytes_str(name));
    bk_receiver_subscribe(watch->core, &watch->receiver,
                          &(struct bk_receiver_filter){ .filter = filter }, 1, false);
    bk_receiver_set_online(watch->core, &watch->receiver, true);
}

static void end_abandoned(uv_timer_t *timer);

/* Without a watch, no timer runs. */
static void set_timer(struct bk_watches *watches)
{
    struct bk_core *core = watches->broker->core;
    if (!watches->all.first) {
        uv_timer_stop(&watches->timer);
        return;
    }
    int64_t left_ms = watch_of(watches->all.first)->read_ms + ABANDONED_MS - bk_core_now_ms(core);
    uv_timer_start(&watches->timer, end_abandoned, left_ms > 0 ? (uint64_t)left_ms : 1, 0);
}

static void end_watch(struct bk_watches *watches, struct watch *watch)
{
    list_remove(&watches->all, &watch->by_last_read);
    watches->count--;
    bk_receiver_erase(watch->core, &watch->receiver);
    buf_deinit(&watch->items.text);
    free(watch);
    set_timer(watches);
}

static void end_abandoned(uv_timer_t *timer)
{
    struct bk_watches *watches = timer->data;
    struct watch *watch = watch_of(watches->all.first);
    bk_broker_wake(watches->broker);
    if (bk_core_now_ms(watches->broker->core) - watch->read_ms >= ABANDONED_MS)
        end_watch(watches, watch);
    else
        set_timer(watches);
}

static void start_collecting(struct bk_watches *watches, struct watch *watch)
{
    watch->skipped = 0;
    watch->read_ms = bk_core_now_ms(watches->broker->core);
    list_append(&watches->all, &watch->by_last_read);
    set_timer(watches);
}

static struct watch *find_watch(struct bk_watches *watches, struct json_object *args,
                                struct fault *fault)
{
    uint64_t id = 0;
    if (!jsonx_require(args, "id", fault) || !jsonx_read_uint(args, "id", 0, INT64_MAX, &id, fault))
        return NULL;
    LIST_EACH (node, &watches->all) {
        if (watch_of(node)->id == id)
            return watch_of(node);
    }
    fault_format(fault, FAULT_NOT_FOUND, "id: there is no such watch");
    return NULL;
}

struct json_object *bk_command_watch_open(struct bk_broker *broker, struct json_object *args,
                                          struct fault *fault)
{
    struct bk_watches *watches = broker->watches;
    struct bytes filter = BYTES("#");
    size_t max_payload = 0;
    if (!bk_read_filter(args, "filter", &filter, fault) ||
        !bk_read_max_payload(args, &max_payload, fault))
        return NULL;
    if (watches->count == MAX_WATCHES) {
        fault_format(fault, FAULT_RATE_LIMITED, "%d watches are open already", MAX_WATCHES);
        return NULL;
    }

    struct watch *watch = mem_alloc(sizeof *watch);
    *watch = (struct watch){ .core = broker->core,
                             .id = ++watches->last_id,
                             .max_payload = max_payload };
    attach(watch, filter);
    watches->count++;
    start_collecting(watches, watch);

    struct json_object *result = json_object_new_object();
    jsonx_set_int(result, "id", (int64_t)watch->id);
    return result;
}

struct json_object *bk_command_watch_read(struct bk_broker *broker, struct json_object *args,
                                          struct fault *fault)
{
    struct bk_watches *watches = broker->watches;
    struct watch *watch = find_watch(watches, args, fault);
    if (!watch)
        return NULL;
    struct json_object *result = json_object_new_object();
    jsonx_set(result, "items", bk_items_take(&watch->items));
    jsonx_set_int(result, "skipped", watch->skipped);
    list_remove(&watches->all, &watch->by_last_read);
    start_collecting(watches, watch);
    return result;
}

struct json_object *bk_command_watch_close(struct bk_broker *broker, struct json_object *args,
                                           struct fault *fault)
{
    struct watch *watch = find_watch(broker->watches, args, fault);
    if (!watch)
        return NULL;
    end_watch(broker->watches, watch);
    return json_object_new_object();
}

struct bk_watches *bk_watches_open(struct bk_broker *broker)
{
    struct bk_watches *watches = mem_zalloc(sizeof *watches);
    watches->broker = broker;
    /* An id from before a restart must not name another's watch. Every JSON reader keeps 48 bits.
     */
    watches->last_id = random_u64() >> 16;
    uv_timer_init(broker->loop, &watches->timer);
    watches->timer.data = watches;
    return watches;
}

static void timer_closed(uv_handle_t *timer)
{
    free(timer->data);
}

void bk_watches_close(struct bk_watches *watches)
{
    LIST_EACH (node, &watches->all)
        end_watch(watches, watch_of(node));
    uv_close((uv_handle_t *)&watches->timer, timer_closed);
}
