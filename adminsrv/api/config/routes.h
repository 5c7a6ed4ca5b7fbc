/* The routes for how the broker is set up. */
#pragma once

#include "adminsrv/http/route.h"

extern const struct adm_route adm_bridges_routes[];
extern const struct adm_route adm_provision_routes[];
extern const struct adm_route adm_rules_routes[];
extern const struct adm_route adm_settings_routes[];
extern const struct adm_route adm_sinks_routes[];
extern const struct adm_route adm_smtp_routes[];
