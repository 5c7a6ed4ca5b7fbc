/* Clients and their subscriptions. */
#include "adminsrv/api/base/audit.h"
#include "adminsrv/api/base/relay.h"
#include "adminsrv/api/traffic/routes.h"
#include "adminsrv/base/app.h"
#include "adminsrv/http/query.h"

static bool clients_list(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    static const struct adm_argument arguments[] = {
        { "page", ADM_ARGUMENT_PAGE },
        { "state", ADM_ARGUMENT_TEXT },
        { "username", ADM_ARGUMENT_TEXT },
        { 0 },
    };
    return adm_relay(request, "clients.list", arguments, reply, fault);
}

static bool client_get(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    static const struct adm_argument arguments[] = { { "clientId", ADM_ARGUMENT_ID }, { 0 } };
    return adm_relay(request, "clients.get", arguments, reply, fault);
}

static bool client_delete(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    static const struct adm_argument arguments[] = {
        { "clientId", ADM_ARGUMENT_ID },
        { "session", ADM_ARGUMENT_FLAG },
        { 0 },
    };
    bool erase;
    if (!adm_query_flag(request, "session", &erase, fault) ||
        !adm_relay(request, "clients.delete", arguments, reply, fault))
        return false;
    adm_audit(request, erase ? REASON_SESSION_ERASED : REASON_CLIENT_KICKED, "%s", request->id);
    return adm_reply_deleted(reply);
}

static bool subscriptions_list(struct adm_request *request, struct adm_reply *reply,
                               struct fault *fault)
{
    static const struct adm_argument arguments[] = {
        { "page", ADM_ARGUMENT_PAGE },
        { "clientId", ADM_ARGUMENT_TEXT },
        { 0 },
    };
    return adm_relay(request, "subscriptions.list", arguments, reply, fault);
}

const struct adm_route adm_clients_routes[] = {
    { "GET", "/api/clients", ADM_ROLE_VIEWER, ADM_BODY_NONE, clients_list },
    { "GET", "/api/clients/{clientId}", ADM_ROLE_VIEWER, ADM_BODY_NONE, client_get },
    { "DELETE", "/api/clients/{clientId}", ADM_ROLE_OPERATOR, ADM_BODY_NONE, client_delete },
    { "GET", "/api/subscriptions", ADM_ROLE_VIEWER, ADM_BODY_NONE, subscriptions_list },
    { 0 },
};
