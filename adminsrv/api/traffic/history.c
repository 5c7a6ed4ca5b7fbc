/* /api/history: past messages, as a list and as the points of a chart, and their topics. All
 * read the history's files, so they work while brokerd is down. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "adminsrv/api/traffic/routes.h"
#include "adminsrv/archive/page.h"
#include "adminsrv/archive/series.h"
#include "adminsrv/archive/topics.h"
#include "adminsrv/base/app.h"
#include "adminsrv/http/query.h"
#include "adminsrv/http/reply.h"
#include "adminsrv/state/state.h"
#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/config/config.h"
#include "common/mqtt/topic.h"
#include "common/platform/file.h"

enum {
    DEFAULT_PAYLOAD = 4096,
    MAX_PAYLOAD = 256 << 20,
    DEFAULT_POINTS = 300,
    MAX_POINTS = 2000,
    TIME_LIMIT_MS = 20000,
};

#define END_MS (HISTORY_LAST_MS + 1)

static int64_t bounded_ms(int64_t time_ms)
{
    return time_ms < 1 ? 1 : time_ms > END_MS ? END_MS : time_ms;
}

/* from_ms stays 0 if nothing sets it. */
static bool read_span(const struct adm_request *request, struct adm_archive_query *query,
                      struct fault *fault)
{
    int64_t seconds = 0;
    bool has_from = adm_query_given(request, "from");
    if (!adm_query_time(request, "from", &query->from_ms, fault) ||
        !adm_query_time(request, "to", &query->to_ms, fault) ||
        !adm_query_number(request, "seconds", 1, UINT32_MAX, &seconds, fault))
        return false;
    bool has_to = adm_query_given(request, "to");
    if (has_from && seconds)
        return fault_set(fault, FAULT_INVALID_INPUT, "seconds: cannot be given with from");
    if (has_from && has_to && query->from_ms > query->to_ms)
        return fault_set(fault, FAULT_INVALID_INPUT, "from: is later than to");
    if (seconds)
        query->from_ms = (has_to ? query->to_ms : query->now_ms + 1) - seconds * 1000;
    if (has_from || seconds)
        query->from_ms = bounded_ms(query->from_ms);
    query->to_ms = bounded_ms(query->to_ms);
    return true;
}

static bool read_filter(const struct adm_request *request, struct adm_archive_query *query,
                        struct fault *fault)
{
    const char *filter = adm_query_given(request, "filter");
    query->filter = bytes_str(filter ? filter : "#");
    return topic_filter_valid(query->filter) ||
           fault_set(
               fault, FAULT_INVALID_INPUT,
               "filter: must be a topic filter, in which + and # fill a level and # comes last");
}

typedef bool answer_fn(const struct adm_request *request, struct adm_archive_query *query,
                       struct adm_reply *reply, struct fault *fault);

static bool ask(struct adm_request *request, answer_fn *answer, struct adm_reply *reply,
                struct fault *fault)
{
    char *directory = file_path_join(request->app->config->data_dir, HISTORY_DIRECTORY);
    struct adm_archive_query query = {
        .directory = directory,
        .rules = adm_state_section(request->app->state, SECTION_HISTORY),
        .to_ms = END_MS,
        .now_ms = clock_utc_ms(),
        .deadline_ms = clock_monotonic_ms() + TIME_LIMIT_MS,
    };
    bool ok = read_filter(request, &query, fault) && read_span(request, &query, fault) &&
              answer(request, &query, reply, fault);
    model_unref(query.rules);
    free(directory);
    return ok;
}

static const char *format_cursor(struct adm_archive_position at, char *out, size_t size)
{
    (void)snprintf(out, size, "%" PRId64 "-%" PRId64, at.time_ms, at.id);
    return out;
}

static bool read_cursor(const char *cursor, struct adm_archive_position *at, struct fault *fault)
{
    char *rest = NULL;
    char again[48];
    at->time_ms = strtoll(cursor, &rest, 10);
    at->id = *rest ? strtoll(rest + 1, NULL, 10) : 0;
    return (at->time_ms == history_clamp_ms(at->time_ms) && at->id >= 0 &&
            strcmp(format_cursor(*at, again, sizeof again), cursor) == 0) ||
           fault_set(fault, FAULT_INVALID_INPUT, "cursor: is not the next of an earlier page");
}

static bool answer_list(const struct adm_request *request, struct adm_archive_query *query,
                        struct adm_reply *reply, struct fault *fault)
{
    static const char *const orders[] = { "newest", "oldest", NULL };
    struct adm_page asked;
    struct adm_archive_page page = { 0 };
    int64_t max_payload = DEFAULT_PAYLOAD;
    int order = 0;
    if (!adm_page_read(request, &asked, fault) ||
        !adm_query_number(request, "maxPayload", 0, MAX_PAYLOAD, &max_payload, fault) ||
        (adm_query_given(request, "order") &&
         !jsonx_read_enum(request->query, "order", orders, &order, fault)) ||
        (asked.cursor && !read_cursor(asked.cursor, &page.position, fault)))
        return false;
    query->text = asked.q;
    page.newest_first = order == 0;
    page.limit = asked.limit;
    page.max_payload = (size_t)max_payload;
    bool ok = adm_archive_read_page(query, &page, fault);

    char next[48];
    struct json_object *json = reply->json = json_object_new_object();
    jsonx_set(json, "items", page.items);
    jsonx_set_text(json, "next",
                   page.more ? format_cursor(page.position, next, sizeof next) : NULL);
    jsonx_set_int(json, "damagedFiles", (int64_t)page.damaged_files);
    return ok;
}

/* Starts the query at its oldest message, or at its end if it has none. */
static bool start_at_oldest(struct adm_archive_query *query, struct fault *fault)
{
    struct adm_archive_page page = { .limit = 1 };
    bool ok = adm_archive_read_page(query, &page, fault);
    json_object_put(page.items);
    query->from_ms = page.position.time_ms ? page.position.time_ms : query->to_ms;
    return ok;
}

/* With the fewest digits that give it back; unless exact, without the noise of arithmetic. */
static void set_number(struct json_object *object, const char *key, double value, bool exact)
{
    char text[32];
    int digits = 15;
    do
        (void)snprintf(text, sizeof text, "%.*g", digits, value);
    while (exact && digits++ < 17 && strtod(text, NULL) != value);
    jsonx_set(object, key, json_object_new_double_s(value, text));
}

static struct json_object *describe_point(const struct history_figures *figures, int64_t time_ms)
{
    struct json_object *point = json_object_new_object();
    jsonx_set_time(point, "time", time_ms);
    jsonx_set_int(point, "count", (int64_t)figures->count);
    set_number(point, "min", figures->min, true);
    set_number(point, "mean", figures->mean,
               figures->mean == figures->min || figures->mean == figures->max);
    set_number(point, "max", figures->max, true);
    return point;
}

static void add_field(void *fields, struct bytes field, const struct history_figures *figures)
{
    (void)figures;
    json_object_array_add(fields, jsonx_new_bytes(field));
}

static bool answer_series(const struct adm_request *request, struct adm_archive_query *query,
                          struct adm_reply *reply, struct fault *fault)
{
    int64_t points = DEFAULT_POINTS;
    if (!adm_query_given(request, "to"))
        query->to_ms = bounded_ms(query->now_ms + 1);
    if (!adm_query_number(request, "points", 1, MAX_POINTS, &points, fault) ||
        (!query->from_ms && !start_at_oldest(query, fault)))
        return false;
    int64_t span_ms = query->to_ms - query->from_ms;
    struct adm_archive_series series = {
        .field = bytes_str(adm_query(request, "field")),
        .step_ms = span_ms > 0 ? (span_ms + points - 1) / points : 1,
        .points = mem_zalloc((size_t)points * sizeof *series.points),
    };
    bool ok = adm_archive_read_series(query, &series, fault);

    struct json_object *json = reply->json = json_object_new_object();
    jsonx_set_bytes(json, "field", series.field);
    jsonx_set_time(json, "from", query->from_ms);
    jsonx_set_time(json, "to", query->to_ms);
    jsonx_set_real(json, "stepSeconds", (double)series.step_ms / 1000);
    struct json_object *items = jsonx_set(json, "items", json_object_new_array());
    for (int64_t i = 0; i < points; i++) {
        if (series.points[i].count)
            json_object_array_add(
                items, describe_point(&series.points[i], query->from_ms + i * series.step_ms));
    }
    history_summary_each(&series.fields, add_field,
                         jsonx_set(json, "fields", json_object_new_array()));
    jsonx_set_int(json, "damagedFiles", (int64_t)series.damaged_files);
    history_summary_deinit(&series.fields);
    free(series.points);
    return ok;
}

static bool answer_topics(const struct adm_request *request, struct adm_archive_query *query,
                          struct adm_reply *reply, struct fault *fault)
{
    struct adm_page page;
    struct bytes prefix = bytes_str(adm_query(request, "prefix"));
    if (!adm_page_read(request, &page, fault))
        return false;
    if (prefix.len && (!topic_name_valid(prefix) || prefix.ptr[prefix.len - 1] != '/'))
        return fault_set(fault, FAULT_INVALID_INPUT, "prefix: must be a topic name that ends in /");
    char *filter = mem_printf("%.*s#", BYTES_ARG(prefix));
    struct buf found = { 0 };
    query->filter = bytes_str(filter);
    bool ok = adm_archive_read_topics(query, page.cursor, page.limit + 1, &found, fault);

    char **names = BUF_ITEMS(&found, char *);
    size_t count = BUF_COUNT(&found, char *);
    reply->json = json_object_new_object();
    struct json_object *items = jsonx_set(reply->json, "items", json_object_new_array());
    jsonx_set_text(reply->json, "next", count > page.limit ? names[page.limit - 1] : NULL);
    for (size_t i = 0; i < count; i++) {
        if (i < page.limit)
            json_object_array_add(items, jsonx_new_bytes(bytes_str(names[i] + prefix.len)));
        free(names[i]);
    }
    buf_deinit(&found);
    free(filter);
    return ok;
}

static bool topics_get(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    return ask(request, answer_topics, reply, fault);
}

static bool history_get(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    return ask(request, answer_list, reply, fault);
}

static bool series_get(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    return ask(request, answer_series, reply, fault);
}

const struct adm_route adm_history_routes[] = {
    { "GET", "/api/history", ADM_ROLE_VIEWER, ADM_BODY_NONE, history_get },
    { "GET", "/api/history/series", ADM_ROLE_VIEWER, ADM_BODY_NONE, series_get },
    { "GET", "/api/history/topics", ADM_ROLE_VIEWER, ADM_BODY_NONE, topics_get },
    { 0 },
};
