/* Figures of now and of the past, and the health check. */
#include <stdlib.h>

#include "adminsrv/api/status/routes.h"
#include "adminsrv/base/app.h"
#include "adminsrv/db/history.h"
#include "adminsrv/http/query.h"
#include "adminsrv/http/reply.h"
#include "adminsrv/monitor/monitor.h"
#include "adminsrv/monitor/timeline.h"
#include "adminsrv/state/state.h"
#include "common/text/jsonx.h"

enum { HEALTH_TIMEOUT_MS = 2000 };

static bool stats_get(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    (void)fault;
    return adm_reply_json(reply, 200, adm_monitor_stats(request->app->monitor));
}

static bool parse_range(const char *text, int64_t *range_s, struct fault *fault)
{
    static const char units[] = "mhd";
    static const int64_t unit_s[] = { 60, 3600, 86400 };
    char *end;
    int64_t count = strtoll(text, &end, 10);
    const char *unit = *end && !end[1] ? strchr(units, *end) : NULL;
    if (!unit || count < 1 || count > ADM_HISTORY_KEPT_S / unit_s[unit - units])
        return fault_set(fault, FAULT_INVALID_INPUT,
                         "range: must be minutes, hours or days up to 30d, such as 15m, 1h or 7d");
    *range_s = count * unit_s[unit - units];
    return true;
}

static bool history_get(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    const char *range = adm_query_given(request, "range");
    range = range ? range : "1h";
    int64_t range_s;
    if (!parse_range(range, &range_s, fault))
        return false;
    struct json_object *items = json_object_new_array();
    struct adm_timeline_now now = adm_timeline_now(request->app->timeline);
    bool ok = adm_history_read(request->app->db, now.time_s, now.ahead_s, range_s, items, fault);
    adm_reply_page(reply, items, json_object_array_length(items), NULL);
    jsonx_set_text(reply->json, "range", range);
    jsonx_set_int(reply->json, "stepSeconds", adm_history_step_s(range_s));
    return ok;
}

/* Until its mqttAuth is recorded, a node would ask other sources than its config.json names. */
static bool check_node(struct json_object *hello, struct fault *fault)
{
    struct json_object *node = jsonx_get(hello, "node");
    const char *obstacle = json_object_get_string(jsonx_get(node, "obstacle"));
    if (json_object_get_boolean(jsonx_get(node, "drains")))
        obstacle = "this node is being drained";
    else if (node && !obstacle && jsonx_get(hello, "configAuth"))
        obstacle = "the cluster has yet to take over mqttAuth of config.json";
    return !obstacle || fault_set(fault, FAULT_UNAVAILABLE, "%s", obstacle);
}

static bool health_get(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    /* brokerd counts as up only if it runs the current users.json. That was last checked up to a
     * second ago. */
    struct adm_state *state = request->app->state;
    struct json_object *hello = adm_state_broker_up(state)
                                    ? adm_state_call(state, "hello", NULL, HEALTH_TIMEOUT_MS, fault)
                                    : NULL;
    bool healthy = hello ? check_node(hello, fault)
                         : fault_set(fault, FAULT_UNAVAILABLE, "brokerd does not answer");
    json_object_put(hello);
    if (!healthy)
        return false;
    adm_reply_json(reply, 200, json_object_new_object());
    jsonx_set_text(reply->json, "status", "ok");
    return true;
}

const struct adm_route adm_stats_routes[] = {
    { "GET", "/api/stats", ADM_ROLE_VIEWER, ADM_BODY_NONE, stats_get },
    { "GET", "/api/stats/history", ADM_ROLE_VIEWER, ADM_BODY_NONE, history_get },
    { "GET", "/healthz", ADM_ROLE_ANYONE, ADM_BODY_NONE, health_get },
    { 0 },
};
