#include "adminsrv/api/base/audit.h"
#include "adminsrv/api/base/relay.h"
#include "adminsrv/api/status/routes.h"

static const struct adm_argument no_arguments[] = { { 0 } };

static bool usage_get(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    return adm_relay(request, "usage", no_arguments, reply, fault);
}

static bool losses_delete(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    if (!adm_relay(request, "losses.clear", no_arguments, reply, fault))
        return false;
    adm_audit(request, REASON_LOSSES_CLEARED, "%s", "all");
    return adm_reply_deleted(reply);
}

const struct adm_route adm_usage_routes[] = {
    { "GET", "/api/usage", ADM_ROLE_VIEWER, ADM_BODY_NONE, usage_get },
    { "DELETE", "/api/usage/losses", ADM_ROLE_OPERATOR, ADM_BODY_NONE, losses_delete },
    { 0 },
};
