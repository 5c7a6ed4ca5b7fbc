/* /api/presence: the devices that have been seen. It reads admin.db, so it works while brokerd is
 * down. */
#include "adminsrv/db/presence.h"

#include <stdlib.h>

#include "adminsrv/api/base/audit.h"
#include "adminsrv/api/base/relay.h"
#include "adminsrv/api/traffic/routes.h"
#include "adminsrv/base/app.h"
#include "adminsrv/http/query.h"
#include "adminsrv/http/reply.h"
#include "adminsrv/monitor/monitor.h"

static bool presence_list(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    struct adm_page page;
    bool online = false;
    if (!adm_page_read(request, &page, fault) || !adm_query_flag(request, "online", &online, fault))
        return false;
    const struct adm_presence_filter filter = {
        .online = adm_query_given(request, "online") ? &online : NULL,
        .client_id = adm_query_given(request, "clientId"),
        .username = adm_query_given(request, "username"),
        .text = page.q,
    };
    adm_monitor_collect(request->app->monitor);
    struct json_object *items = json_object_new_array();
    size_t total = 0;
    char *next = NULL;
    bool listed = adm_presence_list(request->app->db, &filter, page.cursor, page.limit, items,
                                    &total, &next, fault);
    if (listed)
        adm_reply_page(reply, items, total, next);
    else
        json_object_put(items);
    free(next);
    return listed;
}

static bool presence_forget(struct adm_request *request, struct adm_reply *reply,
                            struct fault *fault)
{
    adm_monitor_collect(request->app->monitor);
    if (!adm_presence_forget(request->app->db, request->id, fault))
        return false;
    adm_audit(request, REASON_DEVICE_FORGOTTEN, "%s", request->id);
    return adm_reply_deleted(reply);
}

const struct adm_route adm_presence_routes[] = {
    { "GET", "/api/presence", ADM_ROLE_VIEWER, ADM_BODY_NONE, presence_list },
    { "DELETE", "/api/presence/{clientId}", ADM_ROLE_OPERATOR, ADM_BODY_NONE, presence_forget },
    { 0 },
};
