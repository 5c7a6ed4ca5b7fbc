/* The REST interface: a table of routes for each resource, in the file of that name. */
#pragma once

#include "adminsrv/http/route.h"

extern const struct adm_route adm_admins_routes[];
extern const struct adm_route adm_backup_routes[];
extern const struct adm_route adm_bans_routes[];
extern const struct adm_route adm_bridges_routes[];
extern const struct adm_route adm_clients_routes[];
extern const struct adm_route adm_deleted_users_routes[];
extern const struct adm_route adm_events_routes[];
extern const struct adm_route adm_groups_routes[];
extern const struct adm_route adm_history_routes[];
extern const struct adm_route adm_login_routes[];
extern const struct adm_route adm_messages_routes[];
extern const struct adm_route adm_metrics_routes[];
extern const struct adm_route adm_mosquitto_routes[];
extern const struct adm_route adm_openapi_routes[];
extern const struct adm_route adm_presence_routes[];
extern const struct adm_route adm_provision_routes[];
extern const struct adm_route adm_usage_routes[];
extern const struct adm_route adm_rules_routes[];
extern const struct adm_route adm_settings_routes[], adm_sinks_routes[];
extern const struct adm_route adm_smtp_routes[];
extern const struct adm_route adm_stats_routes[];
extern const struct adm_route adm_tokens_routes[];
extern const struct adm_route adm_transfer_routes[];
extern const struct adm_route adm_user_import_routes[];
extern const struct adm_route adm_users_routes[];
extern const struct adm_route adm_watch_routes[];

/* All of the tables, then NULL. */
extern const struct adm_route *const adm_routes[];

/* The query parameters that a route other than a GET takes, then NULL. */
const char *const *adm_route_parameters(const struct adm_route *route);

/* The text of openapi.json, which the build turns into C. */
extern const char adm_openapi_text[];
