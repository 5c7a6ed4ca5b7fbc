/* Finds the route of a request. */
#pragma once

#include "adminsrv/http/route.h"

struct adm_match {
    const struct adm_route *route; /* NULL where none has both the path and the method */
    struct bytes id;               /* the placeholder's part of the path, still encoded */
    char allow[64];                /* the methods that the path takes; empty if it is unknown */
};

/* tables ends with NULL. path is as it was sent, without its query. */
void adm_router_match(const struct adm_route *const tables[], const char *method, const char *path,
                      struct adm_match *out);
