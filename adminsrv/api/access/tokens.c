/* /api/tokens. A token is shown once; only its hash is kept. */
#include "adminsrv/api/access/routes.h"
#include "adminsrv/api/base/audit.h"
#include "adminsrv/api/base/collection.h"
#include "adminsrv/api/base/white_space.h"
#include "adminsrv/base/app.h"
#include "adminsrv/http/reply.h"
#include "proto-ipc/model/access/token.h"

static void hide_hash(struct json_object *token)
{
    json_object_object_del(token, "hash");
}

static const struct adm_collection tokens = {
    .section = SECTION_TOKENS,
    .schema = &token_schema,
    .noun = "token",
    .searched = { "name" },
    .show = hide_hash,
};

static const char *name_of(struct json_object *token)
{
    return json_object_get_string(jsonx_get(token, "name"));
}

static bool tokens_list(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    return adm_collection_list(&tokens, request, reply, fault);
}

static bool check_read_only(struct json_object *body, struct fault *fault)
{
    const char *role = "";
    bool read_only = false;
    if (!jsonx_read_text(body, "role", &role, fault) ||
        !jsonx_read_bool(body, "readOnly", &read_only, fault))
        return false;
    return !read_only || (strcmp(role, "admin") != 0 && strcmp(role, "operator") != 0) ||
           fault_set(fault, FAULT_INVALID_INPUT, "readOnly: contradicts the role %s", role);
}

static bool tokens_create(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    static const char *const keys[] = { "name", "role", "readOnly", "expiresAt", NULL };
    struct json_object *body = request->body;
    if (!jsonx_expect(body, json_type_object, "body", fault) ||
        !jsonx_check_keys(body, keys, fault) || !adm_check_new_names(body, NULL, fault) ||
        !check_read_only(body, fault) || !adm_collection_check_future(body, "expiresAt", fault))
        return false;

    char secret[PASSWORD_SECRET_SIZE];
    char hash[PASSWORD_TOKEN_HASH_SIZE];
    password_new_token(secret);
    password_hash_token(bytes_str(secret), hash);
    jsonx_set_text(body, "hash", hash);
    adm_collection_stamp(body);
    struct json_object *token = adm_collection_add(&tokens, request, body, reply, fault);
    if (!token)
        return false;
    adm_audit(request, REASON_TOKEN_CREATED, "token %s, as %s", name_of(token),
              json_object_get_string(jsonx_get(token, "role")));
    jsonx_set_text(token, "token", secret);
    return adm_reply_json(reply, 201, token);
}

static bool tokens_delete(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    (void)reply;
    struct json_object *token = adm_collection_remove(&tokens, request, fault);
    if (!token)
        return false;
    adm_audit(request, REASON_TOKEN_DELETED, "token %s", name_of(token));
    json_object_put(token);
    return true;
}

const struct adm_route adm_tokens_routes[] = {
    { "GET", "/api/tokens", ADM_ROLE_VIEWER, ADM_BODY_NONE, tokens_list },
    { "POST", "/api/tokens", ADM_ROLE_ADMIN, ADM_BODY_SMALL, tokens_create },
    { "DELETE", "/api/tokens/{id}", ADM_ROLE_ADMIN, ADM_BODY_NONE, tokens_delete },
    { 0 },
};
