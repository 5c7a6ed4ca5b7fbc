#include "adminsrv/http/router.h"

#include <stdio.h>

/* A placeholder is always the last segment. */
static bool path_matches(const char *pattern, const char *path, struct bytes *id)
{
    size_t fixed = strcspn(pattern, "{");
    if (strncmp(pattern, path, fixed) != 0)
        return false;
    *id = bytes_str(path + fixed);
    return pattern[fixed] ? id->len && !bytes_has(*id, '/') : !id->len;
}

static void allow_method(struct adm_match *match, const char *method)
{
    size_t len = strlen(match->allow);
    (void)snprintf(match->allow + len, sizeof match->allow - len, "%s%s", len ? ", " : "", method);
}

void adm_router_match(const struct adm_route *const tables[], const char *method, const char *path,
                      struct adm_match *out)
{
    *out = (struct adm_match){ 0 };
    if (strcmp(method, "HEAD") == 0)
        method = "GET";
    for (; *tables; tables++) {
        for (const struct adm_route *route = *tables; route->path; route++) {
            struct bytes id;
            if (!path_matches(route->path, path, &id))
                continue;
            allow_method(out, strcmp(route->method, "GET") == 0 ? "GET, HEAD" : route->method);
            if (strcmp(route->method, method) == 0) {
                out->route = route;
                out->id = id;
            }
        }
    }
    if (out->allow[0])
        allow_method(out, "OPTIONS");
}
