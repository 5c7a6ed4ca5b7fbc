#include "brokerd/control/sinks/aside.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "brokerd/app/broker.h"
#include "brokerd/control/request/message_json.h"
#include "brokerd/control/sinks/errand.h"
#include "brokerd/sink/sinks.h"
#include "proto-ipc/model/base/model.h"

enum { DEFAULT_LIMIT = 100, MAX_LIMIT = 1000, PAGE_BYTES = 2 << 20 };

struct request {
    struct bk_errand errand;
    const char *sink;
    struct bk_aside *aside;
    int64_t id; /* or the cursor; 0 where none is given */
    uint64_t limit;
    size_t max_payload;
    struct json_object *page;
    size_t page_bytes;
};

static struct request *request_of(struct bk_errand *errand)
{
    return CONTAINER_OF(errand, struct request, errand);
}

static void set_id(struct json_object *object, const char *key, int64_t id)
{
    char *text = mem_printf("%" PRId64, id);
    jsonx_set_text(object, key, text);
    free(text);
}

static bool add_entry(void *context, const struct bk_aside_entry *entry)
{
    struct request *request = context;
    struct json_object *items = jsonx_get(request->page, "items");
    if (json_object_array_length(items) == request->limit || request->page_bytes > PAGE_BYTES) {
        set_id(request->page, "next", entry->id);
        return false;
    }
    const struct query_message *m = &entry->message;
    struct bk_content content = { .topic = m->topic,
                                  .payload = m->payload,
                                  .sender = m->client_id,
                                  .sender_name = m->username,
                                  .qos = m->qos };
    struct json_object *item = bk_message_to_json(&content, request->max_payload);
    set_id(item, "id", entry->id);
    jsonx_set_time(item, "time", m->utc_ms);
    jsonx_set_bytes(item, "reason", bytes_str(entry->reason));
    jsonx_set_bool(item, "retrying", entry->retrying);
    json_object_array_add(items, item);
    request->page_bytes += jsonx_print(item).len;
    return true;
}

static struct json_object *list(struct bk_errand *errand, struct fault *fault)
{
    struct request *request = request_of(errand);
    request->page = json_object_new_object();
    jsonx_set(request->page, "items", json_object_new_array());
    jsonx_set_int(request->page, "total", (int64_t)bk_aside_count(request->aside));
    jsonx_set(request->page, "next", NULL);
    if (bk_aside_list(request->aside, request->id, add_entry, request, fault))
        return request->page;
    json_object_put(request->page);
    return NULL;
}

static struct json_object *counted(const struct request *request, const char *key, int64_t count,
                                   struct fault *fault)
{
    if (request->id && !count) {
        fault_format(fault, FAULT_NOT_FOUND, "id: the sink has set aside no such message");
        return NULL;
    }
    struct json_object *result = json_object_new_object();
    jsonx_set_int(result, key, count);
    return result;
}

static struct json_object *retry(struct bk_errand *errand, struct fault *fault)
{
    const struct request *request = request_of(errand);
    int64_t count = 0;
    return bk_aside_retry(request->aside, request->id, &count, fault)
               ? counted(request, "retrying", count, fault)
               : NULL;
}

static struct json_object *delete_some(struct bk_errand *errand, struct fault *fault)
{
    const struct request *request = request_of(errand);
    int64_t count = 0;
    return bk_aside_delete(request->aside, request->id, &count, fault)
               ? counted(request, "deleted", count, fault)
               : NULL;
}

static void finish(struct bk_errand *errand, struct bk_broker *broker, struct json_object *result)
{
    struct request *request = request_of(errand);
    struct bk_sink *sink = broker ? bk_sinks_find(broker->sinks, request->sink) : NULL;
    if (sink && jsonx_get(result, "retrying"))
        bk_sink_wake(sink);
    model_unref(request->aside);
    free(request);
}

static bool read_id(struct json_object *args, const char *key, int64_t *id, struct fault *fault)
{
    const char *text = NULL;
    if (!jsonx_read_text(args, key, &text, fault))
        return false;
    char *end = NULL;
    errno = 0;
    *id = text ? strtoll(text, &end, 10) : 0;
    return !text || (*id > 0 && !*end && !errno) ||
           fault_set(fault, FAULT_INVALID_INPUT, "%s: must be one that the list gave", key);
}

static bool read_request(struct bk_broker *broker, struct json_object *args,
                         struct request *request, struct fault *fault)
{
    if (!jsonx_require(args, "sink", fault) ||
        !jsonx_read_text(args, "sink", &request->sink, fault) ||
        !read_id(args, request->errand.run == list ? "cursor" : "id", &request->id, fault) ||
        !jsonx_read_uint(args, "limit", 1, MAX_LIMIT, &request->limit, fault) ||
        !bk_read_max_payload(args, &request->max_payload, fault))
        return false;
    const struct bk_sink *sink = bk_sinks_find(broker->sinks, request->sink);
    if (!sink)
        return fault_set(fault, FAULT_NOT_FOUND, "there is no sink \"%.200s\"", request->sink);
    request->aside = bk_sink_aside(sink);
    model_ref(request->aside);
    return true;
}

static void start(struct bk_broker *broker, struct json_object *args, struct ipc_call *call,
                  struct json_object *(*run)(struct bk_errand *, struct fault *))
{
    struct request *request = mem_alloc(sizeof *request);
    *request = (struct request){ { run, finish, .is_slow = false }, .limit = DEFAULT_LIMIT };
    struct fault fault;
    if (read_request(broker, args, request, &fault)) {
        bk_errand_start(broker, &request->errand, call);
        return;
    }
    free(request);
    ipc_call_fail(call, &fault);
}

void bk_command_aside_list(struct bk_broker *broker, struct json_object *args,
                           struct ipc_call *call)
{
    start(broker, args, call, list);
}

void bk_command_aside_retry(struct bk_broker *broker, struct json_object *args,
                            struct ipc_call *call)
{
    start(broker, args, call, retry);
}

void bk_command_aside_delete(struct bk_broker *broker, struct json_object *args,
                             struct ipc_call *call)
{
    start(broker, args, call, delete_some);
}
