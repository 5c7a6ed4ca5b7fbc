/* /api/bans. A ban that has run out is no longer listed, and leaves the file with the next one. */
#include "adminsrv/api/access/routes.h"
#include "adminsrv/api/base/audit.h"
#include "adminsrv/api/base/collection.h"
#include "adminsrv/api/base/white_space.h"
#include "adminsrv/base/app.h"
#include "adminsrv/http/reply.h"
#include "proto-ipc/model/access/ban.h"

static bool is_in_force(struct json_object *ban)
{
    struct fault over;
    return adm_collection_check_future(ban, "until", &over);
}

static const struct adm_collection bans = {
    .section = SECTION_BANS,
    .schema = &ban_schema,
    .noun = "ban",
    .searched = { "value", "note" },
    .is_current = is_in_force,
};

static void audit(const struct adm_request *request, enum reason reason, struct json_object *ban)
{
    adm_audit(request, reason, "%s %s", json_object_get_string(jsonx_get(ban, "kind")),
              json_object_get_string(jsonx_get(ban, "value")));
}

static bool bans_list(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    return adm_collection_list(&bans, request, reply, fault);
}

/* A client may really use an id with white space around it, and "exact" says that this is one. */
static bool check_value(struct json_object *ban, struct fault *fault)
{
    bool exact = false;
    if (!jsonx_read_bool(ban, "exact", &exact, fault))
        return false;
    return exact || adm_check_trimmed(jsonx_bytes(jsonx_get(ban, "value")), fault) ||
           fault_set(fault, FAULT_INVALID_INPUT,
                     "value: %s, or say exact if the name really has it", fault->message);
}

static bool bans_create(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    static const char *const keys[] = { "kind", "value", "until", "note", "exact", NULL };
    if (!jsonx_expect(request->body, json_type_object, "body", fault) ||
        !jsonx_check_keys(request->body, keys, fault) || !check_value(request->body, fault) ||
        !adm_collection_check_future(request->body, "until", fault))
        return false;
    json_object_object_del(request->body, "exact");
    adm_collection_stamp(request->body);
    struct json_object *ban = adm_collection_add(&bans, request, request->body, reply, fault);
    if (!ban)
        return false;
    audit(request, REASON_BAN_CREATED, ban);
    return adm_reply_json(reply, 201, ban);
}

static bool bans_delete(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    (void)reply;
    struct json_object *ban = adm_collection_remove(&bans, request, fault);
    if (!ban)
        return false;
    audit(request, REASON_BAN_DELETED, ban);
    json_object_put(ban);
    return true;
}

const struct adm_route adm_bans_routes[] = {
    { "GET", "/api/bans", ADM_ROLE_VIEWER, ADM_BODY_NONE, bans_list },
    { "POST", "/api/bans", ADM_ROLE_OPERATOR, ADM_BODY_SMALL, bans_create },
    { "DELETE", "/api/bans/{id}", ADM_ROLE_OPERATOR, ADM_BODY_NONE, bans_delete },
    { 0 },
};
