/* /api/deleted-users: the names whose certificates are refused, and forgetting them. */
#include "adminsrv/state/deleted_users.h"
#include "adminsrv/api/access/routes.h"
#include "adminsrv/api/base/audit.h"
#include "adminsrv/base/app.h"
#include "adminsrv/http/query.h"
#include "adminsrv/http/reply.h"
#include "adminsrv/state/transaction.h"

static void reply_page(const struct text_list *names, const struct adm_page *page,
                       struct adm_reply *reply)
{
    struct json_object *items = json_object_new_array();
    size_t matched = 0;
    const char *next = NULL;
    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->items[i];
        if (!adm_page_matches(page, name))
            continue;
        matched++;
        if (next || (page->cursor && strcmp(name, page->cursor) < 0))
            continue;
        if (json_object_array_length(items) < page->limit) {
            struct json_object *item = json_object_new_object();
            jsonx_set_text(item, "username", name);
            json_object_array_add(items, item);
        } else {
            next = name;
        }
    }
    adm_reply_page(reply, items, matched, next);
}

static bool deleted_list(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    struct adm_page page;
    if (!adm_page_read(request, &page, fault))
        return false;
    const struct deleted_users *deleted =
        adm_state_section(request->app->state, SECTION_DELETED_USERS);
    reply_page(&deleted->names, &page, reply);
    jsonx_set_bool(reply->json, "overflowed", deleted->overflowed);
    model_unref(deleted);
    return true;
}

static bool forget_one(struct adm_change *change, void *context, struct fault *fault)
{
    const struct adm_request *request = context;
    if (!deleted_users_has(change->before->sections[SECTION_DELETED_USERS], bytes_str(request->id)))
        return fault_set(fault, FAULT_NOT_FOUND, "there is no deleted user \"%s\"", request->id);
    adm_deleted_users_forget(change, bytes_str(request->id));
    return true;
}

static bool deleted_forget(struct adm_request *request, struct adm_reply *reply,
                           struct fault *fault)
{
    (void)reply;
    if (!adm_state_change(request->app->state, forget_one, request, fault))
        return false;
    adm_audit(request, REASON_USER_FORGOTTEN, "user %s", request->id);
    return true;
}

static bool forget_all(struct adm_change *change, void *context, struct fault *fault)
{
    (void)context;
    return adm_change_set(change, SECTION_DELETED_USERS, NULL, "", fault);
}

static bool deleted_forget_all(struct adm_request *request, struct adm_reply *reply,
                               struct fault *fault)
{
    (void)reply;
    bool all = false;
    if (!adm_query_flag(request, "all", &all, fault))
        return false;
    if (!all)
        return fault_set(fault, FAULT_INVALID_INPUT, "all: must be true to forget every name");
    if (!adm_state_change(request->app->state, forget_all, NULL, fault))
        return false;
    adm_audit(request, REASON_USER_FORGOTTEN, "all deleted users");
    return true;
}

const struct adm_route adm_deleted_users_routes[] = {
    { "GET", "/api/deleted-users", ADM_ROLE_VIEWER, ADM_BODY_NONE, deleted_list },
    { "DELETE", "/api/deleted-users", ADM_ROLE_ADMIN, ADM_BODY_NONE, deleted_forget_all },
    { "DELETE", "/api/deleted-users/{name}", ADM_ROLE_ADMIN, ADM_BODY_NONE, deleted_forget },
    { 0 },
};
