#include "brokerd/control/request/standing.h"

#include "brokerd/app/broker.h"
#include "brokerd/cluster/cluster.h"
#include "brokerd/core/node.h"
#include "common/text/jsonx.h"

bool bk_check_in_cluster(const struct bk_broker *broker, struct fault *fault)
{
    return broker->cluster ||
           fault_set(fault, FAULT_INVALID_INPUT, "this broker is not a node of a cluster");
}

static const char *describe_halt(enum bk_node_halt halt)
{
    switch (halt) {
    case BK_HALT_NAME_TAKEN:
        return "another running node has its name";
    case BK_HALT_FULL:
        return "the cluster has no room for another node";
    case BK_HALT_TOO_OLD:
        return "its release is older than the cluster's log";
    default:
        return "it cannot follow the cluster's log";
    }
}

static const char *obstacle(const struct bk_broker *broker, const struct bk_cluster_status *status)
{
    if (*status->trouble)
        return status->trouble;
    if (status->stage == BK_CLUSTER_WAITING)
        return "it waits for NATS";
    if (status->stage == BK_CLUSTER_FOUNDING)
        return "it is founding the cluster";
    if (!broker->jobs)
        return "it is loading the cluster's state";
    if (*broker->follow_error)
        return broker->follow_error;
    struct bk_node_view view;
    bk_node_view(broker->core, &view);
    if (view.state == BK_NODE_HALTED)
        return describe_halt(view.halt);
    return view.state == BK_NODE_LEFT ? "it is stopping" : "it has yet to catch up with the others";
}

bool bk_check_serves(const struct bk_broker *broker, struct fault *fault)
{
    if (!broker->cluster)
        return true;
    enum bk_node_state state = broker->jobs ? bk_node_state(broker->core) : BK_NODE_JOINING;
    if (state == BK_NODE_SERVING || state == BK_NODE_DRAINING)
        return true;
    struct bk_cluster_status status;
    bk_cluster_status(broker->cluster, &status);
    return fault_set(fault, FAULT_UNAVAILABLE, "this node cannot serve: %s",
                     obstacle(broker, &status));
}

struct json_object *bk_leader_name(const struct bk_broker *broker)
{
    struct fault ignored;
    if (!broker->cluster || !bk_check_serves(broker, &ignored))
        return NULL;
    struct bk_node_view view;
    bk_node_view(broker->core, &view);
    for (size_t i = 0; i < view.member_count; i++) {
        if (view.members[i].leads)
            return json_object_new_string(view.members[i].name);
    }
    return NULL;
}

void bk_set_runners(struct json_object *items, const struct bk_broker *broker)
{
    struct json_object *leader = bk_leader_name(broker);
    for (size_t i = 0; broker->cluster && i < json_object_array_length(items); i++)
        jsonx_set(json_object_array_get_idx(items, i), "node", jsonx_copy(leader));
    json_object_put(leader);
}
