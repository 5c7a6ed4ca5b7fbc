/* /api/cluster: the nodes as this one sees them. Only this node can be drained through it. */
#include "adminsrv/api/base/audit.h"
#include "adminsrv/api/base/relay.h"
#include "adminsrv/api/status/routes.h"
#include "adminsrv/base/app.h"
#include "common/config/config.h"
#include "common/text/jsonx.h"

static const struct adm_argument no_arguments[] = { { 0 } };

static bool cluster_get(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    return adm_relay(request, "cluster.status", no_arguments, reply, fault);
}

/* Behind a load balancer a request may reach any node, so it can say which one it means. */
static bool check_node(const struct adm_request *request, struct fault *fault)
{
    const char *own = request->app->config->cluster.node;
    const char *meant = own;
    if (!jsonx_expect(request->body, json_type_object, "body", fault) ||
        !jsonx_read_text(request->body, "node", &meant, fault))
        return false;
    return strcmp(meant, own) == 0 || !config_in_cluster(request->app->config) ||
           fault_set(fault, FAULT_INVALID_INPUT,
                     "node: this request has reached \"%s\"; send it to \"%.100s\" itself", own,
                     meant);
}

static bool order(struct adm_request *request, const char *command, enum reason reason,
                  struct adm_reply *reply, struct fault *fault)
{
    if (!check_node(request, fault))
        return false;
    json_object_object_del(request->body, "node");
    reply->json = adm_relay_call(request, command, jsonx_copy(request->body), fault);
    if (!reply->json)
        return false;
    jsonx_set_text(reply->json, "node", request->app->config->cluster.node);
    adm_audit(request, reason, "node %s", request->app->config->cluster.node);
    return true;
}

static bool cluster_drain(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    return order(request, "cluster.drain", REASON_DRAIN_BEGUN, reply, fault);
}

static bool cluster_resume(struct adm_request *request, struct adm_reply *reply,
                           struct fault *fault)
{
    return order(request, "cluster.resume", REASON_DRAIN_ENDED, reply, fault);
}

static bool node_delete(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    static const struct adm_argument arguments[] = { { "name", ADM_ARGUMENT_ID }, { 0 } };
    if (!adm_relay(request, "cluster.forget", arguments, reply, fault))
        return false;
    adm_audit(request, REASON_NODE_REMOVED, "node %s", request->id);
    return adm_reply_deleted(reply);
}

const struct adm_route adm_cluster_routes[] = {
    { "GET", "/api/cluster", ADM_ROLE_VIEWER, ADM_BODY_NONE, cluster_get },
    { "POST", "/api/cluster/drain", ADM_ROLE_ADMIN, ADM_BODY_SMALL, cluster_drain },
    { "POST", "/api/cluster/resume", ADM_ROLE_ADMIN, ADM_BODY_SMALL, cluster_resume },
    { "DELETE", "/api/cluster/nodes/{name}", ADM_ROLE_ADMIN, ADM_BODY_NONE, node_delete },
    { 0 },
};
