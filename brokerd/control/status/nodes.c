#include "brokerd/control/status/nodes.h"

#include <stdlib.h>

#include "brokerd/app/broker.h"
#include "brokerd/cluster/cluster.h"
#include "brokerd/control/request/job.h"
#include "brokerd/control/request/standing.h"
#include "brokerd/core/core.h"
#include "brokerd/core/node.h"
#include "common/config/config.h"
#include "common/text/jsonx.h"

/* Unless told otherwise, a drain ends within this time, and is no slower than that. */
enum { DRAIN_S = 30, LEAST_DRAIN_RATE = 100 };
/* Longer than HAProxy's default checks take to fail. */
enum { NOTICE_S = 10, LONGEST_NOTICE_S = 3600 };

static const char *state_name(const struct bk_broker *broker, enum bk_cluster_stage stage)
{
    static const char *const states[] = {
        [BK_NODE_JOINING] = "joining",   [BK_NODE_SERVING] = "serving",
        [BK_NODE_DRAINING] = "draining", [BK_NODE_LEFT] = "left",
        [BK_NODE_HALTED] = "halted",
    };
    if (broker->jobs)
        return states[bk_node_state(broker->core)];
    return stage == BK_CLUSTER_WAITING ? "waiting" : "joining";
}

static const char *member_state_name(const struct bk_member_view *member)
{
    if (!member->live)
        return member->lost ? "lost" : "left";
    if (!member->in_step)
        return "lagging";
    return member->draining ? "draining" : "serving";
}

static bool is_self(const struct bk_broker *broker, const struct bk_member_view *member)
{
    return strcmp(member->name, broker->config->cluster.node) == 0;
}

static struct json_object *member_to_json(const struct bk_broker *broker,
                                          const struct bk_member_view *member)
{
    struct json_object *item = json_object_new_object();
    jsonx_set_text(item, "name", member->name);
    jsonx_set_text(item, "state", member_state_name(member));
    jsonx_set_bool(item, "self", is_self(broker, member));
    jsonx_set_bool(item, "leads", member->leads);
    jsonx_set_text(item, "version", member->release);
    jsonx_set_int(item, "clients", (int64_t)member->clients);
    jsonx_set_int(item, "messagesReceived", (int64_t)member->messages_received);
    jsonx_set_int(item, "lag", (int64_t)member->lag);
    jsonx_set_time(item, "lastHeardAt", bk_core_utc_ms(broker->core) - member->silent_ms);
    return item;
}

static int compare_members(const void *a, const void *b)
{
    return strcmp(((const struct bk_member_view *)a)->name,
                  ((const struct bk_member_view *)b)->name);
}

static struct bk_node_view view_of(const struct bk_broker *broker)
{
    struct bk_node_view view = { 0 };
    if (broker->cluster && broker->jobs)
        bk_node_view(broker->core, &view);
    qsort(view.members, view.member_count, sizeof *view.members, compare_members);
    return view;
}

static const char *text_or_null(const char *text)
{
    return *text ? text : NULL;
}

static struct json_object *nats_to_json(const struct bk_broker *broker,
                                        const struct bk_cluster_status *status)
{
    static const char *const syncs[] = {
        [BK_SYNC_UNKNOWN] = "unknown", [BK_SYNC_PERIODIC] = "periodic", [BK_SYNC_ALWAYS] = "always"
    };
    struct json_object *nats = json_object_new_object();
    jsonx_set_bool(nats, "connected", status->connected);
    jsonx_set_text(nats, "version", text_or_null(status->server_version));
    jsonx_set_text(nats, "sync", syncs[status->sync]);
    jsonx_set_bool(nats, "syncNeeded",
                   broker->jobs && bk_core_settings(broker->core)->durability == DURABILITY_POWER);
    jsonx_set_int(nats, "replicas", status->replicas);
    jsonx_set_int(nats, "currentReplicas", status->current_replicas);
    jsonx_set_int(nats, "logBytes", (int64_t)status->log_bytes);
    jsonx_set_int(nats, "logFirst", (int64_t)status->log_first);
    jsonx_set_int(nats, "logLast", (int64_t)status->log_last);
    jsonx_set_int(nats, "snapshotBytes", (int64_t)status->snapshot_bytes);
    jsonx_set_time(nats, "snapshotAt", status->snapshot_ms);
    jsonx_set_text(nats, "trouble", text_or_null(status->trouble));
    jsonx_set_text(nats, "lastError", text_or_null(status->last_error));
    jsonx_set_time(nats, "lastErrorAt", status->last_error_ms);
    return nats;
}

struct json_object *bk_command_cluster_status(struct bk_broker *broker, struct json_object *args,
                                              struct fault *fault)
{
    (void)args, (void)fault;
    struct bk_cluster *cluster = broker->cluster;
    struct bk_cluster_status status = { 0 };
    if (cluster)
        bk_cluster_status(cluster, &status);
    struct bk_node_view view = view_of(broker);
    struct fault obstacle;
    struct json_object *result = json_object_new_object();
    jsonx_set_bool(result, "enabled", cluster != NULL);
    jsonx_set_text(result, "name", cluster ? broker->config->cluster.name : NULL);
    jsonx_set_text(result, "node", cluster ? broker->config->cluster.node : NULL);
    jsonx_set_text(result, "state", cluster ? state_name(broker, status.stage) : "serving");
    jsonx_set_text(result, "obstacle",
                   bk_check_serves(broker, &obstacle) ? NULL : obstacle.message);
    jsonx_set(result, "leader", bk_leader_name(broker));
    jsonx_set_int(result, "position", (int64_t)view.position);
    jsonx_set_int(result, "unconfirmedBytes", (int64_t)view.unconfirmed_bytes);
    jsonx_set_int(result, "waitingMs", view.waiting_ms);
    struct json_object *nodes = jsonx_set(result, "nodes", json_object_new_array());
    for (size_t i = 0; i < view.member_count; i++)
        json_object_array_add(nodes, member_to_json(broker, &view.members[i]));
    jsonx_set(result, "nats", cluster ? nats_to_json(broker, &status) : NULL);
    return result;
}

static bool check_member(const struct bk_broker *broker, struct fault *fault)
{
    return bk_check_in_cluster(broker, fault) && bk_check_serves(broker, fault);
}

static uint64_t usual_drain_rate(const struct bk_broker *broker)
{
    struct bk_node_view view = view_of(broker);
    uint64_t rate = LEAST_DRAIN_RATE;
    for (size_t i = 0; i < view.member_count; i++) {
        uint64_t needed = view.members[i].clients / DRAIN_S + 1;
        if (is_self(broker, &view.members[i]) && needed > rate)
            rate = needed;
    }
    return rate;
}

void bk_command_cluster_drain(struct bk_broker *broker, struct json_object *args,
                              struct ipc_call *call)
{
    static const char *const keys[] = { "clientsPerSecond", "noticeSeconds", NULL };
    struct fault fault;
    uint64_t rate = usual_drain_rate(broker);
    uint64_t notice_s = NOTICE_S;
    if (!check_member(broker, &fault) || !jsonx_check_keys(args, keys, &fault) ||
        !jsonx_read_uint(args, keys[0], 1, 1000000, &rate, &fault) ||
        !jsonx_read_uint(args, keys[1], 0, LONGEST_NOTICE_S, &notice_s, &fault)) {
        ipc_call_fail(call, &fault);
        return;
    }
    bk_node_drain(broker->core, (uint32_t)rate, (uint32_t)notice_s);
    struct json_object *result = json_object_new_object();
    jsonx_set_int(result, keys[0], (int64_t)rate);
    jsonx_set_int(result, keys[1], (int64_t)notice_s);
    bk_reply_when_stored(broker, call, result);
}

void bk_command_cluster_resume(struct bk_broker *broker, struct json_object *args,
                               struct ipc_call *call)
{
    static const char *const keys[] = { NULL };
    struct fault fault;
    if (!check_member(broker, &fault) || !jsonx_check_keys(args, keys, &fault)) {
        ipc_call_fail(call, &fault);
        return;
    }
    bk_node_drain(broker->core, 0, 0);
    bk_reply_when_stored(broker, call, NULL);
}

static bool forget(struct bk_broker *broker, const char *name, struct fault *fault)
{
    struct bk_node_view view = view_of(broker);
    for (size_t i = 0; i < view.member_count; i++) {
        if (view.members[i].live && strcmp(view.members[i].name, name) == 0)
            return fault_set(fault, FAULT_INVALID_INPUT,
                             "node \"%s\" is running; stop it before you remove it", name);
    }
    return bk_node_forget(broker->core, name) ||
           fault_set(fault, FAULT_NOT_FOUND, "there is no node \"%.100s\"", name);
}

void bk_command_cluster_forget(struct bk_broker *broker, struct json_object *args,
                               struct ipc_call *call)
{
    struct fault fault;
    const char *name = "";
    if (check_member(broker, &fault) && jsonx_require(args, "name", &fault) &&
        jsonx_read_text(args, "name", &name, &fault) && forget(broker, name, &fault))
        bk_reply_when_stored(broker, call, NULL);
    else
        ipc_call_fail(call, &fault);
}
