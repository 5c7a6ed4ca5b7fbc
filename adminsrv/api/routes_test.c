#include "adminsrv/api/routes.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#include <ctype.h>

#include "adminsrv/http/router.h"
#include "common/text/jsonx.h"

static void openapi_lists_exactly_the_routes_and_their_roles(void **state)
{
    (void)state;
    struct fault fault;
    struct json_object *document = jsonx_parse(bytes_str(adm_openapi_text), &fault);
    struct json_object *paths = jsonx_get(document, "paths");
    assert_non_null(paths);

    for (const struct adm_route *const *table = adm_routes; *table; table++) {
        for (const struct adm_route *route = *table; route->path; route++) {
            char method[8] = "";
            for (size_t i = 0; route->method[i]; i++)
                method[i] = (char)tolower(route->method[i]);
            struct json_object *path = jsonx_get(paths, route->path);
            struct json_object *operation = jsonx_get(path, method);
            if (!operation)
                fail_msg("%s %s is not described, or is routed twice", route->method, route->path);
            assert_string_equal(json_object_get_string(jsonx_get(operation, "x-role")),
                                adm_role_name(route->role));
            assert_int_equal(jsonx_get(operation, "requestBody") != NULL, route->max_body != 0);
            json_object_object_del(path, method);
        }
    }
    json_object_object_foreach (paths, name, left) {
        if (json_object_object_length(left))
            fail_msg("%s is described, but not routed", name);
    }
    json_object_put(document);
}

static void a_path_is_split_before_it_is_decoded(void **state)
{
    (void)state;
    struct adm_match match;
    adm_router_match(adm_routes, "HEAD", "/api/clients/a%2Fb", &match);
    assert_string_equal(match.route->method, "GET");
    assert_true(bytes_equal(match.id, BYTES("a%2Fb")));
    assert_string_equal(match.allow, "GET, HEAD, DELETE, OPTIONS");

    static const char *const unknown[] = { "/api/clients/a/b", "/api/clients/",  "/api/client",
                                           "/api/clientsx",    "/api%2Fclients", "" };
    for (size_t i = 0; i < sizeof unknown / sizeof *unknown; i++) {
        adm_router_match(adm_routes, "GET", unknown[i], &match);
        assert_null(match.route);
        assert_string_equal(match.allow, "");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(openapi_lists_exactly_the_routes_and_their_roles),
        cmocka_unit_test(a_path_is_split_before_it_is_decoded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
