/* Delayed messages: listing them, soonest first, and cancelling them. */
#include "brokerd/core/delayed.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "brokerd/broker.h"
#include "brokerd/control/listing.h"
#include "brokerd/control/message_json.h"
#include "brokerd/control/operations.h"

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
    const struct bk_delayed *delayed = CONTAINER_OF(node, struct bk_delayed, by_due);
    struct bk_delayed_key key = { delayed->due_ms, delayed->message->id };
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
    listing->tree = &listing->core->delayed_by_due;
    listing->total_known = true;
    listing->total = tree_count(listing->tree);
    return true;
}

static size_t visit(struct bk_listing *listing, struct tree_node *node)
{
    const struct bk_delayed *delayed = CONTAINER_OF(node, struct bk_delayed, by_due);
    struct bk_content content = bk_message_content(delayed->message);
    if (bk_listing_finds(listing, content.topic) && bk_listing_offer(listing)) {
        char id[24];
        (void)snprintf(id, sizeof id, "%" PRIu64, content.id);
        struct json_object *item = bk_message_to_json(&content, listing->max_payload);
        jsonx_set_text(item, "id", id);
        jsonx_set_bool(item, "retain", content.retain);
        bk_set_time(item, "dueAt", listing->core, delayed->due_ms);
        jsonx_set_int(item, "secondsLeft", bk_seconds_until(listing->core, delayed->due_ms));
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
        struct tree_node *node = tree_from(&core->delayed, &range->first_id);
        struct bk_delayed *delayed = node ? CONTAINER_OF(node, struct bk_delayed, by_id) : NULL;
        if (!delayed || delayed->message->id > range->last_id)
            return false;
        bk_delayed_remove(core, delayed);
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
    return (text[strspn(text, "0123456789")] == '\0' &&
            tree_find(&core->delayed, &range->first_id)) ||
           fault_set(fault, FAULT_NOT_FOUND, "id: there is no such delayed message");
}

void bk_command_delayed_delete(struct bk_broker *broker, struct json_object *args,
                               struct ipc_call *call)
{
    struct fault fault;
    struct cancellation *range = mem_alloc(sizeof *range);
    *range = (struct cancellation){
        .job = { .step = step_cancellation, .finish = finish_cancellation, .writes = true },
        .last_id = broker->core->last_id,
    };
    if (read_id(broker->core, args, range, &fault) && bk_check_store(broker, &fault)) {
        bk_job_start(broker, &range->job, call);
    } else {
        free(range);
        ipc_call_fail(call, &fault);
    }
}
