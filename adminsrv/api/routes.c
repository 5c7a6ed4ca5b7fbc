#include "adminsrv/api/routes.h"

#include <string.h>

#include "adminsrv/api/access/routes.h"
#include "adminsrv/api/config/routes.h"
#include "adminsrv/api/status/routes.h"
#include "adminsrv/api/traffic/routes.h"
#include "adminsrv/api/transfer/routes.h"

const struct adm_route *const adm_routes[] = {
    adm_admins_routes,
    adm_backup_routes,
    adm_bans_routes,
    adm_bridges_routes,
    adm_clients_routes,
    adm_deleted_users_routes,
    adm_events_routes,
    adm_groups_routes,
    adm_history_routes,
    adm_login_routes,
    adm_messages_routes,
    adm_metrics_routes,
    adm_mosquitto_routes,
    adm_openapi_routes,
    adm_presence_routes,
    adm_provision_routes,
    adm_rules_routes,
    adm_settings_routes,
    adm_smtp_routes,
    adm_stats_routes,
    adm_tokens_routes,
    adm_transfer_routes,
    adm_user_import_routes,
    adm_users_routes,
    adm_watch_routes,
    adm_sinks_routes,
    adm_usage_routes,
    adm_cluster_routes,
    NULL,
};

const char *const *adm_route_parameters(const struct adm_route *route)
{
    static const struct row {
        const char *path;
        const char *names[4];
    } rows[] = {
        { "/api/clients/{clientId}", { "session" } },
        { "/api/delayed", { "dryRun", "upTo" } },
        { "/api/deleted-users", { "all" } },
        { "/api/import", { "mode", "dryRun" } },
        { "/api/import/users", { "dryRun" } },
        { "/api/retained", { "filter", "dryRun", "upTo" } },
        { "/api/set-aside/{name}", { "id" } },
        { 0 },
    };
    const struct row *row = rows;
    while (row->path && strcmp(row->path, route->path) != 0)
        row++;
    return row->names;
}
