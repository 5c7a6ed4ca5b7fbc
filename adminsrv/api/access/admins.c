/* /api/admins: the administrators beside the one of config.json. Passwords are hashed before the
 * change begins, so a slow hash holds up nobody. */
#include <stdlib.h>

#include "adminsrv/account/account.h"
#include "adminsrv/api/access/routes.h"
#include "adminsrv/api/base/audit.h"
#include "adminsrv/api/base/collection.h"
#include "adminsrv/api/base/credentials.h"
#include "adminsrv/api/base/white_space.h"
#include "adminsrv/base/app.h"
#include "adminsrv/http/reply.h"
#include "common/base/clock.h"
#include "common/config/config.h"

static void hide_hash(struct json_object *admin)
{
    json_object_object_del(admin, "passwordHash");
}

static const struct adm_collection admins = {
    .section = SECTION_ADMINS,
    .schema = &admin_schema,
    .noun = "administrator",
    .searched = { "username", "role" },
    .show = hide_hash,
};

static const char *text_of(struct json_object *admin, const char *key)
{
    return json_object_get_string(jsonx_get(admin, key));
}

/* Puts "passwordHash" in the place of the body's "password", if it has one. */
static bool hash_password(struct json_object *body, struct fault *fault)
{
    const char *password = NULL;
    if (!jsonx_read_text(body, "password", &password, fault) ||
        (password && !adm_check_password(password, ADM_MIN_ADMIN_PASSWORD_LENGTH, fault)))
        return false;
    if (password) {
        char *hash = password_hash(bytes_str(password));
        jsonx_set_text(body, "passwordHash", hash);
        free(hash);
    }
    json_object_object_del(body, "password");
    return true;
}

static bool check_new_name(const struct adm_request *request, struct fault *fault)
{
    const char *name = NULL;
    if (!jsonx_require(request->body, "username", fault) ||
        !jsonx_read_text(request->body, "username", &name, fault) ||
        !adm_check_username(name, fault) || !adm_check_new_names(request->body, NULL, fault))
        return false;
    return strcmp(name, request->app->config->auth.username) != 0 ||
           fault_set(fault, FAULT_RESERVED, "username: \"%s\" is the administrator's name", name);
}

static bool admins_list(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    return adm_collection_list(&admins, request, reply, fault);
}

static bool admins_get(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    reply->json = adm_collection_get(&admins, request, reply, fault);
    return reply->json != NULL;
}

static bool admins_create(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    static const char *const keys[] = { "username", "password", "role", NULL };
    struct json_object *body = request->body;
    if (!jsonx_expect(body, json_type_object, "body", fault) ||
        !jsonx_check_keys(body, keys, fault) || !check_new_name(request, fault) ||
        !jsonx_require(body, "password", fault) || !hash_password(body, fault))
        return false;
    jsonx_set_time(body, "createdAt", clock_utc_ms());
    struct json_object *admin = adm_collection_add(&admins, request, body, reply, fault);
    if (!admin)
        return false;
    adm_audit(request, REASON_ADMIN_CREATED, "administrator %s, as %s", text_of(admin, "username"),
              text_of(admin, "role"));
    return adm_reply_json(reply, 201, admin);
}

static struct json_object *merge_body(const struct adm_request *request, struct json_object *stored,
                                      struct fault *fault)
{
    (void)fault;
    struct json_object *revised = jsonx_copy(stored);
    jsonx_merge(revised, request->body);
    return revised;
}

static bool admins_update(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    static const char *const keys[] = { "password", "role", NULL };
    struct json_object *body = request->body;
    if (!jsonx_expect(body, json_type_object, "body", fault) ||
        !jsonx_check_keys(body, keys, fault) || !hash_password(body, fault))
        return false;
    reply->json = adm_collection_revise(&admins, request, merge_body, reply, fault);
    if (!reply->json)
        return false;
    adm_account_prune_logins(request->app->account);
    adm_audit(request, REASON_ADMIN_UPDATED, "administrator %s, as %s%s", request->id,
              text_of(reply->json, "role"),
              jsonx_get(body, "passwordHash") ? ", with a new password" : "");
    return true;
}

static bool admins_delete(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    (void)reply;
    struct json_object *admin = adm_collection_remove(&admins, request, fault);
    if (!admin)
        return false;
    adm_account_prune_logins(request->app->account);
    adm_audit(request, REASON_ADMIN_DELETED, "administrator %s", request->id);
    json_object_put(admin);
    return true;
}

const struct adm_route adm_admins_routes[] = {
    { "GET", "/api/admins", ADM_ROLE_ADMIN, ADM_BODY_NONE, admins_list },
    { "POST", "/api/admins", ADM_ROLE_ADMIN, ADM_BODY_SMALL, admins_create },
    { "GET", "/api/admins/{name}", ADM_ROLE_ADMIN, ADM_BODY_NONE, admins_get },
    { "PATCH", "/api/admins/{name}", ADM_ROLE_ADMIN, ADM_BODY_SMALL, admins_update },
    { "DELETE", "/api/admins/{name}", ADM_ROLE_ADMIN, ADM_BODY_NONE, admins_delete },
    { 0 },
};
