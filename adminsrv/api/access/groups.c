/* /api/groups. Who is in a group is kept with each user. */
#include <stdlib.h>

#include "adminsrv/api/access/routes.h"
#include "adminsrv/api/base/audit.h"
#include "adminsrv/api/base/collection.h"
#include "adminsrv/api/base/white_space.h"
#include "adminsrv/base/app.h"
#include "adminsrv/http/reply.h"
#include "adminsrv/state/members.h"
#include "adminsrv/state/state.h"
#include "proto-ipc/model/access/group.h"

static const struct adm_collection groups = {
    .section = SECTION_GROUPS,
    .schema = &group_schema,
    .noun = "group",
    .searched = { "name" },
};

/* items is an array of groups as they are shown. */
static void add_member_counts(const struct adm_request *request, struct json_object *items)
{
    const struct document *document = adm_state_lock(request->app->state);
    const struct groups *all = document->sections[SECTION_GROUPS];
    struct group_table table;
    group_table_init(&table, all);
    size_t *counts = adm_members_count(document, &table);
    for (size_t i = 0; i < json_object_array_length(items); i++) {
        struct json_object *item = json_object_array_get_idx(items, i);
        const struct group *group = group_table_find(&table, jsonx_bytes(jsonx_get(item, "name")));
        jsonx_set_int(item, "members", group ? (int64_t)counts[group - all->items] : 0);
    }
    free(counts);
    group_table_deinit(&table);
    adm_state_unlock(request->app->state);
}

/* Takes group, which is NULL after a failure. */
static bool reply_group(const struct adm_request *request, struct adm_reply *reply, unsigned status,
                        struct json_object *group)
{
    if (!group)
        return false;
    struct json_object *items = json_object_new_array();
    json_object_array_add(items, json_object_get(group));
    add_member_counts(request, items);
    json_object_put(items);
    return adm_reply_json(reply, status, group);
}

static bool groups_list(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    if (!adm_collection_list(&groups, request, reply, fault))
        return false;
    add_member_counts(request, jsonx_get(reply->json, "items"));
    return true;
}

static bool groups_get(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    return reply_group(request, reply, 200, adm_collection_get(&groups, request, reply, fault));
}

/* A group may be sent back as it was shown, but a list of members must not pass unheeded. */
static bool check_body(struct json_object *body, struct json_object *stored, struct fault *fault)
{
    if (!jsonx_expect(body, json_type_object, "body", fault))
        return false;
    if (json_object_is_type(jsonx_get(body, "members"), json_type_int))
        json_object_object_del(body, "members");
    if (jsonx_get(body, "members"))
        return fault_set(fault, FAULT_INVALID_INPUT,
                         "members: set \"groups\" of each user instead");
    return adm_check_new_names(body, stored, fault);
}

static bool groups_create(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    if (!check_body(request->body, NULL, fault))
        return false;
    struct json_object *group = adm_collection_add(&groups, request, request->body, reply, fault);
    if (group)
        adm_audit(request, REASON_GROUP_CREATED, "group %s",
                  json_object_get_string(jsonx_get(group, "name")));
    return reply_group(request, reply, 201, group);
}

static struct json_object *revise(const struct adm_request *request, struct json_object *stored,
                                  struct fault *fault)
{
    const char *name = request->id;
    if (!check_body(request->body, stored, fault) ||
        !jsonx_read_text(request->body, "name", &name, fault))
        return NULL;
    if (strcmp(name, request->id) != 0) {
        fault_format(fault, FAULT_INVALID_INPUT, "name: cannot be changed; create another group");
        return NULL;
    }
    struct json_object *revised = jsonx_copy(stored);
    jsonx_merge(revised, request->body);
    return revised;
}

static bool groups_update(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    struct json_object *group = adm_collection_revise(&groups, request, revise, reply, fault);
    if (group)
        adm_audit(request, REASON_GROUP_UPDATED, "group %s%s%s", request->id,
                  json_object_object_get_ex(request->body, "acl", NULL) ? ", new rules" : "",
                  json_object_object_get_ex(request->body, "clientIds", NULL) ? ", new client ids"
                                                                              : "");
    return reply_group(request, reply, 200, group);
}

static bool groups_delete(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    (void)reply;
    struct json_object *group = adm_collection_remove(&groups, request, fault);
    if (!group)
        return false;
    adm_audit(request, REASON_GROUP_DELETED, "group %s", request->id);
    json_object_put(group);
    return true;
}

const struct adm_route adm_groups_routes[] = {
    { "GET", "/api/groups", ADM_ROLE_VIEWER, ADM_BODY_NONE, groups_list },
    { "POST", "/api/groups", ADM_ROLE_ADMIN, ADM_BODY_MEDIUM, groups_create },
    { "GET", "/api/groups/{name}", ADM_ROLE_VIEWER, ADM_BODY_NONE, groups_get },
    { "PATCH", "/api/groups/{name}", ADM_ROLE_ADMIN, ADM_BODY_MEDIUM, groups_update },
    { "DELETE", "/api/groups/{name}", ADM_ROLE_ADMIN, ADM_BODY_NONE, groups_delete },
    { 0 },
};
