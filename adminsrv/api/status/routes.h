/* The routes for figures and events. */
#pragma once

#include "adminsrv/http/route.h"

extern const struct adm_route adm_cluster_routes[];
extern const struct adm_route adm_events_routes[];
extern const struct adm_route adm_metrics_routes[];
extern const struct adm_route adm_stats_routes[];
extern const struct adm_route adm_usage_routes[];
