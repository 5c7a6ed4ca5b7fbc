/* The REST interface: a table of routes for each resource, in a subfolder's file of that name. */
#pragma once

#include "adminsrv/http/route.h"

extern const struct adm_route adm_openapi_routes[];

/* All of the tables, then NULL. */
extern const struct adm_route *const adm_routes[];

/* The query parameters that a route other than a GET takes, then NULL. */
const char *const *adm_route_parameters(const struct adm_route *route);

/* The text of openapi.json, which the build turns into C. */
extern const char adm_openapi_text[];
