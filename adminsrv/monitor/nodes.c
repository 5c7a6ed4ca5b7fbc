#include "adminsrv/monitor/nodes.h"

#include <inttypes.h>

#include "adminsrv/monitor/problems.h"
#include "common/text/jsonx.h"

/* An election in NATS takes less. */
enum { STALLED_AFTER_MS = 10000 };

struct look {
    struct adm_problems *problems;
    int64_t now_ms;
};

static const char *text_of(struct json_object *object, const char *key)
{
    const char *text = json_object_get_string(jsonx_get(object, key));
    return text ? text : "";
}

static int64_t number_of(struct json_object *object, const char *key)
{
    return json_object_get_int64(jsonx_get(object, key));
}

static void judge(struct look look, bool present, const struct adm_problem_values *values,
                  struct adm_problem problem)
{
    if (present)
        adm_problems_report_values(look.problems, problem, values, look.now_ms);
    else
        adm_problems_resolve(look.problems, problem.kind, problem.subject, look.now_ms);
}

/* Returns whether it is in touch with the others. */
static bool check_self(struct look look, struct json_object *cluster)
{
    const char *name = text_of(cluster, "node");
    const char *obstacle = text_of(cluster, "obstacle");
    if (!*obstacle && number_of(cluster, "waitingMs") >= STALLED_AFTER_MS)
        obstacle = "this node acknowledges nothing: the cluster's log does not answer";
    judge(look, *obstacle, NULL,
          adm_problem_make(ADM_PROBLEM_NODE_UNAVAILABLE, name, "Node \"%s\": %s", name, obstacle));
    return !*obstacle;
}

static void check_member(struct look look, struct json_object *node)
{
    const char *name = text_of(node, "name");
    const char *state = text_of(node, "state");
    bool lost = strcmp(state, "lost") == 0;
    const struct adm_problem_values values = { .time = text_of(node, "lastHeardAt"),
                                               .count = number_of(node, "lag") };
    char heard[CLOCK_TEXT_MAX];
    judge(look, lost || strcmp(state, "left") == 0, &values,
          adm_problem_make(ADM_PROBLEM_NODE_MISSING, name,
                           "Node \"%s\" %s at %s. Start it, or if it is gone for good, remove it.",
                           name, lost ? "was last heard" : "was stopped",
                           adm_problem_time(values.time, heard)));
    /* One that has gone from lagging to missing has not recovered, and gets no all-clear. */
    if (!lost)
        judge(look, strcmp(state, "lagging") == 0, &values,
              adm_problem_make(ADM_PROBLEM_NODE_LAGGING, name,
                               "Node \"%s\" does not keep up with the others, and is %" PRId64
                               " batches behind.",
                               name, values.count));
}

static void check_members(struct look look, struct json_object *nodes)
{
    struct json_object *known = json_object_new_object();
    struct json_object *heard = json_object_new_object();
    for (size_t i = 0; i < json_object_array_length(nodes); i++) {
        struct json_object *node = json_object_array_get_idx(nodes, i);
        check_member(look, node);
        jsonx_set_bool(known, text_of(node, "name"), true);
        if (strcmp(text_of(node, "state"), "lost") != 0)
            jsonx_set_bool(heard, text_of(node, "name"), true);
    }
    adm_problems_withdraw(look.problems, ADM_PROBLEM_NODE_MISSING, known, look.now_ms);
    adm_problems_withdraw(look.problems, ADM_PROBLEM_NODE_LAGGING, heard, look.now_ms);
    json_object_put(heard);
    json_object_put(known);
}

static void check_nats(struct look look, struct json_object *nats)
{
    const char *sync = text_of(nats, "sync");
    bool needed = json_object_get_boolean(jsonx_get(nats, "syncNeeded"));
    judge(look, needed && strcmp(sync, "always") != 0,
          &(struct adm_problem_values){ .reason = sync },
          adm_problem_make(ADM_PROBLEM_NATS_UNSYNCED, "",
                           "%s, so a power cut could lose acknowledged messages. Set "
                           "sync_interval: always on every NATS server, or durability to crash.",
                           strcmp(sync, "unknown") == 0
                               ? "It cannot be confirmed that NATS syncs each write"
                               : "NATS does not sync each write"));
    int64_t replicas = number_of(nats, "replicas");
    int64_t missing = replicas - number_of(nats, "currentReplicas");
    judge(look, missing > 0, &(struct adm_problem_values){ .count = missing },
          adm_problem_make(ADM_PROBLEM_NATS_DEGRADED, "",
                           "The cluster's log is not up to date on %" PRId64 " of its %" PRId64
                           " NATS servers. Without a majority, nothing is acknowledged.",
                           missing, replicas));
}

void adm_nodes_check(struct adm_problems *problems, struct json_object *cluster, int64_t now_ms)
{
    const struct look look = { problems, now_ms };
    /* What a node that is cut off knows of the others is stale, and is left as it was. */
    if (!check_self(look, cluster))
        return;
    check_members(look, jsonx_get(cluster, "nodes"));
    check_nats(look, jsonx_get(cluster, "nats"));
}
