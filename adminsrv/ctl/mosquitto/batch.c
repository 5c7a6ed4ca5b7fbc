#include "adminsrv/ctl/mosquitto/batch.h"

#include "adminsrv/ctl/base/print.h"
#include "adminsrv/ctl/rest/request.h"

enum { BATCH_ITEMS = 5000, BATCH_BYTES = 2 << 20, MAX_FAILURES_SHOWN = 20 };

void ctl_batch_fail(struct ctl_batch *batch, struct bytes name, const char *why)
{
    if (batch->failed++ < MAX_FAILURES_SHOWN)
        ctl_warn("%.*s: %s", BYTES_ARG(name), why);
}

static struct json_object *pass_over(struct ctl_batch *batch, struct json_object *index)
{
    struct json_object *item =
        json_object_array_get_idx(batch->items, (size_t)json_object_get_int64(index));
    if (batch->passed)
        jsonx_set_bool(batch->passed, ctl_text(item, "clientId"), true);
    return item;
}

static void note_refusal(struct ctl_batch *batch, struct json_object *index, const char *why)
{
    struct json_object *item = pass_over(batch, index);
    const char *key = jsonx_get(item, "bridge") ? "bridge" : "clientId";
    ctl_batch_fail(batch, bytes_str(ctl_text(item, jsonx_get(item, "topic") ? "topic" : key)), why);
}

bool ctl_batch_flush(struct ctl_batch *batch)
{
    if (!batch->items)
        return true;
    struct ctl_call *call = batch->call;
    struct json_object *body = batch->extra ? jsonx_copy(batch->extra) : json_object_new_object();
    struct json_object *reply = NULL;
    jsonx_set(body, batch->key, batch->items);
    bool served = ctl_request(call, "POST", batch->path, body, &reply);
    /* Only an item that is alone in its batch can be too large for a request. */
    if (!served && call->fault.code == FAULT_TOO_LARGE) {
        note_refusal(batch, NULL, call->fault.message);
        served = true;
    }
    batch->copied += (size_t)ctl_number(reply, "copied");
    batch->kept += (size_t)ctl_number(reply, "kept");
    struct json_object *kept = jsonx_get(reply, "keptIndexes");
    for (size_t i = 0; i < ctl_length(kept); i++)
        pass_over(batch, json_object_array_get_idx(kept, i));
    struct json_object *refused = jsonx_get(reply, "refused");
    for (size_t i = 0; i < ctl_length(refused); i++) {
        struct json_object *refusal = json_object_array_get_idx(refused, i);
        note_refusal(batch, jsonx_get(refusal, "index"), ctl_text(refusal, "message"));
    }
    if (served && ctl_length(batch->items) == BATCH_ITEMS)
        ctl_warn("%s: %zu handed over", batch->path, batch->copied + batch->kept);
    json_object_put(reply);
    json_object_put(body);
    batch->items = NULL;
    batch->bytes = 0;
    return served;
}

bool ctl_batch_add(struct ctl_batch *batch, struct json_object *item, size_t bytes)
{
    bool is_full = ctl_length(batch->items) == BATCH_ITEMS || batch->bytes + bytes > BATCH_BYTES;
    if (is_full && !ctl_batch_flush(batch)) {
        json_object_put(item);
        return false;
    }
    if (!batch->items)
        batch->items = json_object_new_array();
    json_object_array_add(batch->items, item);
    batch->bytes += bytes;
    return true;
}
