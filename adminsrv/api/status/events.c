/* Events, as a list and as a stream. Both read admin.db, so they work while brokerd is down. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "adminsrv/api/status/routes.h"
#include "adminsrv/base/app.h"
#include "adminsrv/db/events.h"
#include "adminsrv/http/query.h"
#include "adminsrv/http/reply.h"
#include "adminsrv/http/stream.h"
#include "adminsrv/monitor/monitor.h"
#include "common/base/mem.h"
#include "common/text/jsonx.h"
#include "proto-ipc/reasons/reason.h"

static bool is_event_type(struct bytes name)
{
    for (int type = 0; type < EVENT_TYPE_COUNT; type++) {
        if (bytes_equal(name, bytes_str(event_type_name((enum event_type)type))))
            return true;
    }
    return false;
}

static bool check_types(const char *types, struct fault *fault)
{
    while (types) {
        struct bytes name = bytes_of(types, strcspn(types, ","));
        if (!is_event_type(name))
            return fault_set(fault, FAULT_INVALID_INPUT, "type: \"%.*s\" is not a type of event",
                             BYTES_ARG(name));
        types = types[name.len] ? types + name.len + 1 : NULL;
    }
    return true;
}

static bool read_time(const struct adm_request *request, const char *name, int64_t *out_ms,
                      struct fault *fault)
{
    if (!adm_query_given(request, name))
        return true;
    if (!adm_query_time(request, name, out_ms, fault))
        return false;
    /* 0 would read as no limit. */
    if (!*out_ms)
        *out_ms = -1;
    return true;
}

/* The filter borrows from request->query. */
static bool read_filter(const struct adm_request *request, struct adm_event_filter *filter,
                        struct fault *fault)
{
    *filter = (struct adm_event_filter){
        .types = adm_query_given(request, "type"),
        .reason = adm_query_given(request, "reason"),
        .client_id = adm_query_given(request, "clientId"),
        .username = adm_query_given(request, "username"),
        .ip = adm_query_given(request, "address"),
        .text = adm_query_given(request, "q"),
        .text_reasons = adm_query_given(request, "qReasons"),
    };
    return check_types(filter->types, fault) &&
           read_time(request, "since", &filter->since_ms, fault) &&
           read_time(request, "until", &filter->until_ms, fault);
}

static int64_t id_of(struct json_object *event)
{
    return json_object_get_int64(jsonx_get(event, "id"));
}

static bool events_list(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    struct adm_page page;
    struct adm_event_filter filter;
    int64_t before_id = INT64_MAX;
    if (!adm_page_read(request, &page, fault) || !read_filter(request, &filter, fault))
        return false;
    if (!adm_query_number(request, "cursor", 1, INT64_MAX, &before_id, fault))
        return fault_set(fault, FAULT_INVALID_INPUT, "cursor: is not the next of an earlier page");
    if (!page.cursor)
        adm_monitor_collect(request->app->monitor);

    struct json_object *items = json_object_new_array();
    size_t total;
    bool ok = adm_events_list(request->app->events, &filter, before_id, page.limit + 1, items,
                              &total, fault);
    char next[24];
    bool more = json_object_array_length(items) > page.limit;
    if (more) {
        json_object_array_del_idx(items, page.limit, 1);
        (void)snprintf(next, sizeof next, "%" PRId64,
                       id_of(json_object_array_get_idx(items, page.limit - 1)));
    }
    adm_reply_page(reply, items, total, more ? next : NULL);
    return ok;
}

struct follower {
    struct adm_events *events;
    struct json_object *query; /* keeps the filter's texts alive */
    struct adm_event_filter filter;
    struct adm_event_position position;
    uint64_t generation;
    bool behind;
};

static enum adm_feed_state follower_poll(void *context, struct buf *out)
{
    struct follower *follower = context;
    uint64_t generation = adm_events_generation(follower->events);
    if (!follower->behind && generation == follower->generation)
        return ADM_FEED_IDLE;
    follower->generation = generation;

    struct json_object *added = json_object_new_array();
    struct json_object *recounted = json_object_new_array();
    follower->behind = adm_events_follow(follower->events, &follower->filter, &follower->position,
                                         added, recounted);
    for (size_t i = 0; i < json_object_array_length(recounted); i++)
        adm_stream_put(out, "count", 0, json_object_array_get_idx(recounted, i));
    for (size_t i = 0; i < json_object_array_length(added); i++) {
        struct json_object *event = json_object_array_get_idx(added, i);
        adm_stream_put(out, NULL, id_of(event), event);
    }
    json_object_put(recounted);
    json_object_put(added);
    return follower->behind ? ADM_FEED_MORE : ADM_FEED_IDLE;
}

static void follower_close(void *context)
{
    struct follower *follower = context;
    json_object_put(follower->query);
    free(follower);
}

static bool events_stream(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    struct follower start = { .events = request->app->events, .behind = true };
    int64_t after_id = INT64_MAX;
    /* A browser that reconnects sends the URL as it was, and the header with where it has got to.
     */
    const char *resumed = adm_header(request, "Last-Event-ID");
    if (resumed && *resumed)
        jsonx_set_text(request->query, "after", resumed);
    if (!read_filter(request, &start.filter, fault) ||
        !adm_query_number(request, "after", 0, INT64_MAX, &after_id, fault))
        return false;
    adm_monitor_collect(request->app->monitor);
    start.position = adm_events_end(start.events);
    if (after_id < start.position.id)
        start.position.id = after_id;
    start.query = json_object_get(request->query);

    struct follower *follower = mem_alloc(sizeof *follower);
    *follower = start;
    return adm_stream_open(request, (struct adm_feed){ follower, follower_poll, follower_close },
                           reply, fault);
}

const struct adm_route adm_events_routes[] = {
    { "GET", "/api/events", ADM_ROLE_VIEWER, ADM_BODY_NONE, events_list },
    { "GET", "/api/events/stream", ADM_ROLE_VIEWER, ADM_BODY_NONE, events_stream },
    { 0 },
};
