/* /api/provision: what the provision files declare, and whether they could be applied. */
#include "adminsrv/api/config/routes.h"
#include "adminsrv/base/app.h"
#include "adminsrv/http/reply.h"
#include "adminsrv/monitor/problems.h"
#include "adminsrv/state/state.h"
#include "common/config/config.h"
#include "proto-ipc/model/provisioned.h"

static struct json_object *find_error(struct adm_problems *problems)
{
    struct json_object *all = adm_problems_to_json(problems);
    struct json_object *error = NULL;
    for (size_t i = 0; !error && i < json_object_array_length(all); i++) {
        struct json_object *problem = json_object_array_get_idx(all, i);
        if (bytes_equal(jsonx_bytes(jsonx_get(problem, "kind")),
                        bytes_str(adm_problem_name(ADM_PROBLEM_PROVISION_FAILED))))
            error = json_object_get(jsonx_get(problem, "message"));
    }
    json_object_put(all);
    return error;
}

static bool provision_get(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    (void)fault;
    const char *source = request->app->config->provision;
    struct json_object *status = json_object_new_object();
    jsonx_set_text(status, "source", *source ? source : NULL);
    jsonx_set(status, "error", find_error(request->app->problems));
    struct json_object *declared = jsonx_set(status, "declared", json_object_new_object());
    const struct provisioned *all = adm_state_section(request->app->state, SECTION_PROVISIONED);
    for (size_t p = 0; p < all->count; p++) {
        const struct provisioned_part *part = &all->items[p];
        bool hidden = request->caller.role != ADM_ROLE_ADMIN &&
                      strcmp(part->path, section_path(SECTION_ADMINS)) == 0;
        if (hidden || !part->names.count)
            continue;
        struct json_object *names = jsonx_set(declared, part->path, json_object_new_array());
        for (size_t i = 0; i < part->names.count; i++)
            json_object_array_add(names, json_object_new_string(part->names.items[i]));
    }
    model_unref(all);
    return adm_reply_json(reply, 200, status);
}

const struct adm_route adm_provision_routes[] = {
    { "GET", "/api/provision", ADM_ROLE_VIEWER, ADM_BODY_NONE, provision_get },
    { 0 },
};
