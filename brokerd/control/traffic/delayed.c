#include "brokerd/control/traffic/delayed.h"

#include "brokerd/core/messages.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "brokerd/app/broker.h"
#include "brokerd/control/request/listing.h"
#include "brokerd/control/request/message_json.h"

enum { CANCELLATIONS_PER_STEP = 32 };

/* Cancels a range of ids, so that what is published meanwhile stays. */
struct cancellation {
    struct bk_job job;
    uint64_t first_id;
    uint64_t last_id;
    int64_t count;
};

static void due_key(const struct tree_node *node, struct buf *out)
{
    struct bk_delayed_key key = bk_core_delayed_key(node);
    buf_append(out, bytes_of(&key, sizeof key));
}

static size_t due_rank(const struct tree *tree, struct bytes text)
{
    struct bk_delayed_key key;
    if (text.len != sizeof key)
        return 0;
    bytes_put((uint8_t *)&key, text);
    return tree_rank(tree, &key);
}

static bool begin(struct bk_listing *listing, struct json_object *args, struct fault *fault)
{
    (void)args;
    (void)fault;
    listing->tree = bk_core_delayed(listing->core);
    listing->total_known = true;
    listing->total = tree_count(listing->tree);
    return true;
}

static size_t visit(struct bk_listing *listing, struct tree_node *node)
{
    struct bk_content content = bk_core_delayed_content(node);
    int64_t due_ms = bk_core_delayed_key(node).due_ms;
    if (!bk_listing_finds(listing, content.topic))
        return listing->rank + 1;
    if (bk_listing_awaits(listing, &content))
        return listing->rank;
    if (bk_listing_offer(listing)) {
        char id[24];
        (void)snprintf(id, sizeof id, "%" PRIu64, bk_core_delayed_key(node).id);
        struct json_object *item = bk_message_to_json(&content, listing->max_payload);
        jsonx_set_text(item, "id", id);
        jsonx_set_bool(item, "retain", content.retain);
        bk_set_time(item, "dueAt", listing->core, due_ms);
        jsonx_set_int(item, "secondsLeft", bk_seconds_until(listing->core, due_ms));
        bk_listing_add(listing, item);
    }
    return listing->rank + 1;
}

void bk_command_delayed_list(struct bk_broker *broker, struct json_object *args,
                             struct ipc_call *call)
{
    static const struct bk_list_kind kind = { begin, due_key, due_rank, visit, NULL };
    bk_listing_start(broker, &kind, args, call);
}

static bool step_cancellation(struct bk_job *job)
{
    struct cancellation *range = CONTAINER_OF(job, struct cancellation, job);
    struct bk_core *core = job->broker->core;
    for (int i = 0; i < CANCELLATIONS_PER_STEP; i++) {
        uint64_t id = bk_core_next_delayed_id(core, range->first_id);
        if (!id || id > range->last_id)
            return false;
        bk_core_cancel_delayed(core, id);
        range->first_id = id + 1; /* in a cluster it stays until the log has that */
        range->count++;
    }
    return true;
}

static struct json_object *finish_cancellation(struct bk_job *job)
{
    struct cancellation *range = CONTAINER_OF(job, struct cancellation, job);
    struct json_object *result = json_object_new_object();
    jsonx_set_int(result, "count", range->count);
    free(range);
    return result;
}

/* Without an id, the range stays as it is. */
static bool read_id(const struct bk_core *core, struct json_object *args,
                    struct cancellation *range, struct fault *fault)
{
    const char *text = NULL;
    if (!jsonx_read_text(args, "id", &text, fault))
        return false;
    if (!text)
        return true;
    range->first_id = range->last_id = strtoull(text, NULL, 10);
    return (text[strspn(text, "0123456789")] == '\0' && range->first_id &&
            bk_core_next_delayed_id(core, range->first_id) == range->first_id) ||
           fault_set(fault, FAULT_NOT_FOUND, "id: there is no such delayed message");
}

static struct json_object *count_all(struct bk_core *core)
{
    struct json_object *result = json_object_new_object();
    jsonx_set_int(result, "count", (int64_t)tree_count(bk_core_delayed(core)));
    jsonx_set_int(result, "upTo", (int64_t)bk_core_last_delayed_id(core));
    return result;
}

void bk_command_delayed_delete(struct bk_broker *broker, struct json_object *args,
                               struct ipc_call *call)
{
    struct fault fault;
    bool dry_run = false;
    struct cancellation range = {
        .job = { .step = step_cancellation, .finish = finish_cancellation, .writes = true },
        .last_id = bk_core_last_delayed_id(broker->core),
    };
    if (!jsonx_read_bool(args, "dryRun", &dry_run, &fault) ||
        !jsonx_read_uint(args, "upTo", 0, INT64_MAX, &range.last_id, &fault) ||
        !read_id(broker->core, args, &range, &fault) ||
        (!dry_run && !bk_check_store(broker, &fault))) {
        ipc_call_fail(call, &fault);
    } else if (dry_run) {
        ipc_call_reply(call, count_all(broker->core));
    } else {
        struct cancellation *started = mem_alloc(sizeof *started);
        *started = range;
        bk_job_start(broker, &started->job, call);
    }
}
