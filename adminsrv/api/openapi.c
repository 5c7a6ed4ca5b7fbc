/* The description of this interface. */
#include "adminsrv/api/routes.h"
#include "common/base/mem.h"

static bool openapi_get(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    (void)request;
    (void)fault;
    reply->text = mem_strdup(adm_openapi_text);
    return true;
}

const struct adm_route adm_openapi_routes[] = {
    { "GET", "/api/openapi.json", ADM_ROLE_VIEWER, ADM_BODY_NONE, openapi_get },
    { 0 },
};
