/* /api/users. Passwords are hashed before the change begins, so a slow hash holds up nobody. */
#include <stdlib.h>

#include <openssl/crypto.h>

#include "adminsrv/api/access/routes.h"
#include "adminsrv/api/base/audit.h"
#include "adminsrv/api/base/credentials.h"
#include "adminsrv/api/base/white_space.h"
#include "adminsrv/base/app.h"
#include "adminsrv/db/presence.h"
#include "adminsrv/http/etag.h"
#include "adminsrv/http/query.h"
#include "adminsrv/http/reply.h"
#include "adminsrv/state/change.h"
#include "adminsrv/state/transaction.h"
#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/config/config.h"

enum { MAX_CHOSEN_PASSWORDS = 100, MAX_USERS_AT_ONCE = 200000, MAX_KEEP_OLD_S = 366 * 86400 };

/* One user of a request. Its texts borrow from the body. */
struct draft {
    struct user fields;
    struct bytes password; /* a chosen one, or empty */
    bool generate;
    bool no_password;
    char *hash;      /* a new one */
    char *hash_kept; /* or else a copy of the old */
    char secret[PASSWORD_SECRET_SIZE];
};

struct creation {
    const struct adm_request *request;
    struct draft *drafts;
    size_t count;
    bool is_array;
    struct adm_etag tag; /* of the user, unless is_array */
};

struct update {
    const struct adm_request *request;
    struct draft draft;
    uint64_t keep_old_s;
    bool ends_old; /* keepOldPasswordSeconds was given as 0 */
    enum adm_effect effect;
    struct adm_etag tag;
};

static struct adm_etag tag_of(const struct adm_request *request, const struct user *user)
{
    return adm_etag_of(request, user_to_stored_json(user));
}

static void draft_deinit(struct draft *draft)
{
    rights_unref(draft->fields.rights);
    free(draft->hash);
    free(draft->hash_kept);
    OPENSSL_cleanse(draft->secret, sizeof draft->secret);
}

static bool read_name(struct json_object *json, const struct config *config, struct draft *draft,
                      struct fault *fault)
{
    const char *name = NULL;
    if (!jsonx_require(json, "username", fault) || !jsonx_read_text(json, "username", &name, fault))
        return false;
    if (!adm_check_username(name, fault))
        return false;
    if (strcmp(name, config->auth.username) == 0)
        return fault_set(fault, FAULT_RESERVED, "username: \"%s\" is the administrator's name",
                         name);
    draft->fields.name = bytes_str(name);
    return true;
}

static bool read_password(struct json_object *json, size_t min_length, struct draft *draft,
                          struct fault *fault)
{
    const char *password = NULL;
    if (!jsonx_read_text(json, "password", &password, fault) ||
        !jsonx_read_bool(json, "generatePassword", &draft->generate, fault) ||
        !jsonx_read_bool(json, "noPassword", &draft->no_password, fault))
        return false;
    if (password && draft->generate)
        return fault_set(fault, FAULT_INVALID_INPUT,
                         "password: cannot be given together with generatePassword");
    if (draft->no_password && (password || draft->generate))
        return fault_set(fault, FAULT_INVALID_INPUT,
                         "noPassword: cannot be given together with a password");
    draft->password = bytes_str(password);
    return !password || adm_check_password(password, min_length, fault);
}

static bool read_draft(struct json_object *json, size_t min_length, struct draft *draft,
                       struct fault *fault)
{
    /* The last two are only shown, and ignored when a user is sent back as it was read. */
    static const char *const keys[] = { "username",         "password",
                                        "generatePassword", "noPassword",
                                        USER_RIGHTS_KEYS,   "online",
                                        "lastSeen",         NULL };
    draft->fields.enabled = true;
    return jsonx_check_keys(json, keys, fault) && read_password(json, min_length, draft, fault) &&
           user_read_rights(json, &draft->fields, fault);
}

static void hash_draft(struct draft *draft)
{
    if (draft->generate)
        draft->hash = password_generate(draft->secret);
    else if (draft->password.len)
        draft->hash = password_hash(draft->password);
    else if (draft->no_password)
        draft->hash = mem_strdup("");
    draft->fields.password_hash = draft->hash;
}

static struct json_object *show_draft(const struct draft *draft)
{
    struct json_object *json = user_to_json(&draft->fields);
    if (draft->generate)
        jsonx_set_text(json, "generatedPassword", draft->secret);
    return json;
}

static bool fail_at(const struct creation *creation, size_t index, struct fault *fault)
{
    if (creation->is_array)
        fault_prepend(fault, "[%zu].", index);
    return false;
}

static bool read_creation(const struct adm_request *request, struct creation *creation,
                          struct fault *fault)
{
    size_t chosen = 0;
    size_t min_length = adm_min_password_length(request->app->state);
    for (size_t i = 0; i < creation->count; i++) {
        struct json_object *json =
            creation->is_array ? json_object_array_get_idx(request->body, i) : request->body;
        struct draft *draft = &creation->drafts[i];
        if (!jsonx_expect(json, json_type_object, "", fault))
            return fault_within(fault, "[%zu]", i);
        if (!read_name(json, request->app->config, draft, fault) ||
            !read_draft(json, min_length, draft, fault))
            return fail_at(creation, i, fault);
        if (!draft->generate && !draft->no_password && !draft->password.len) {
            fault_format(fault, FAULT_INVALID_INPUT,
                         "password: is required, unless generatePassword or noPassword is true");
            return fail_at(creation, i, fault);
        }
        if (draft->password.len && ++chosen > MAX_CHOSEN_PASSWORDS)
            return fault_set(fault, FAULT_INVALID_INPUT,
                             "[%zu].password: one request carries at most %d chosen passwords; "
                             "send several, or use generatePassword",
                             i, MAX_CHOSEN_PASSWORDS);
    }
    return true;
}

static bool add_users(struct adm_change *change, void *context, struct fault *fault)
{
    struct creation *creation = context;
    for (size_t i = 0; i < creation->count; i++) {
        const struct user *fields = &creation->drafts[i].fields;
        bool exists = user_set_find(&change->before->users, fields->name);
        if (exists || user_set_find(&change->delta.put, fields->name)) {
            fault_format(fault, FAULT_DUPLICATE, "username: \"%.*s\" %s", BYTES_ARG(fields->name),
                         exists ? "exists already" : "is given twice");
            return fail_at(creation, i, fault);
        }
        adm_change_put_user(change, fields);
    }
    if (!creation->is_array)
        creation->tag = tag_of(creation->request, user_set_at(&change->delta.put, 0));
    return true;
}

/* Printed one by one: a tree of a whole fleet would be many times the size. */
static char *print_created(const struct creation *creation)
{
    struct buf text = { 0 };
    buf_printf(&text, "[");
    for (size_t i = 0; i < creation->count; i++) {
        struct json_object *json = show_draft(&creation->drafts[i]);
        buf_append(&text, i ? BYTES(",") : BYTES(""));
        buf_append(&text, jsonx_print(json));
        json_object_put(json);
    }
    buf_printf(&text, "]\n");
    return (char *)text.ptr;
}

static bool create(struct adm_request *request, struct creation *creation, struct adm_reply *reply,
                   struct fault *fault)
{
    if (!adm_check_new_names(request->body, NULL, fault) ||
        !read_creation(request, creation, fault))
        return false;
    for (size_t i = 0; i < creation->count; i++)
        hash_draft(&creation->drafts[i]);
    if (!adm_state_change(request->app->state, add_users, creation, fault))
        return false;

    const struct draft *first = &creation->drafts[0];
    if (creation->count == 1)
        adm_audit(request, REASON_USER_CREATED, "user %.*s", BYTES_ARG(first->fields.name));
    else if (creation->count)
        adm_audit(request, REASON_USER_CREATED, "user %.*s and %zu more",
                  BYTES_ARG(first->fields.name), creation->count - 1);
    reply->status = 201;
    if (creation->is_array) {
        reply->text = print_created(creation);
    } else {
        reply->json = show_draft(first);
        adm_etag_reply(reply, creation->tag);
    }
    return true;
}

static bool users_create(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    struct creation creation = { .request = request,
                                 .is_array = json_object_is_type(request->body, json_type_array) };
    creation.count = creation.is_array ? json_object_array_length(request->body) : 1;
    if (creation.count > MAX_USERS_AT_ONCE)
        return fault_set(fault, FAULT_TOO_LARGE, "body: one request carries at most %d users",
                         MAX_USERS_AT_ONCE);
    creation.drafts = mem_zalloc((creation.count + 1) * sizeof *creation.drafts);
    bool created = create(request, &creation, reply, fault);
    for (size_t i = 0; i < creation.count; i++)
        draft_deinit(&creation.drafts[i]);
    free(creation.drafts);
    return created;
}

static const struct user *find_user(const struct document *document, struct bytes name,
                                    struct fault *fault)
{
    const struct user *user = user_set_find(&document->users, name);
    if (!user)
        fault_format(fault, FAULT_NOT_FOUND, "there is no user \"%.*s\"", BYTES_ARG(name));
    return user;
}

static bool users_get(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    const struct user *user =
        find_user(adm_state_lock(request->app->state), bytes_str(request->id), fault);
    if (user) {
        reply->json = user_to_json(user);
        adm_etag_reply(reply, tag_of(request, user));
    }
    adm_state_unlock(request->app->state);
    if (!reply->json)
        return false;
    struct json_object *one = json_object_new_array();
    json_object_array_add(one, json_object_get(reply->json));
    adm_presence_describe_users(request->app->db, one);
    json_object_put(one);
    return true;
}

/* The user that the request names, provided that it passes If-Match. */
static const struct user *find_unchanged(const struct adm_change *change,
                                         const struct adm_request *request, struct fault *fault)
{
    const struct user *user = find_user(change->before, bytes_str(request->id), fault);
    return user && adm_etag_check(request, tag_of(request, user), fault) ? user : NULL;
}

static bool check_new_names(const struct adm_request *request, const struct user *old,
                            struct fault *fault)
{
    struct json_object *stored = user_to_json(old);
    bool valid = adm_check_new_names(request->body, stored, fault);
    json_object_put(stored);
    return valid;
}

/* Sending the same password again, as a retry does, neither drops the old one nor prolongs it. */
static void set_old_password(const struct update *update, const struct user *old, struct user *next)
{
    if (strcmp(next->password_hash, old->password_hash) == 0 && !update->ends_old) {
        next->old_password_hash = old->old_password_hash;
        next->old_password_until_ms = old->old_password_until_ms;
    } else if (update->keep_old_s) {
        next->old_password_hash = old->password_hash;
        next->old_password_until_ms = clock_utc_ms() + (int64_t)update->keep_old_s * 1000;
    }
}

static bool update_user(struct adm_change *change, void *context, struct fault *fault)
{
    struct update *update = context;
    struct user *fields = &update->draft.fields;
    const struct user *old = find_unchanged(change, update->request, fault);
    if (!old || !check_new_names(update->request, old, fault))
        return false;
    rights_unref(fields->rights);
    fields->rights = rights_ref(old->rights);
    fields->enabled = old->enabled;
    if (!user_read_rights(update->request->body, fields, fault))
        return false;
    if (!update->draft.hash && !*old->password_hash &&
        jsonx_get(update->request->body, "noPassword"))
        return fault_set(fault, FAULT_INVALID_INPUT,
                         "password: is required, unless generatePassword or noPassword is true");
    free(update->draft.hash_kept);
    if (!update->draft.hash)
        fields->password_hash = update->draft.hash_kept = mem_strdup(old->password_hash);

    struct user next = *fields;
    next.id = old->id;
    set_old_password(update, old, &next);
    fields->old_password_until_ms = next.old_password_until_ms;
    update->effect = adm_change_put_user(change, &next);
    update->tag = tag_of(update->request, &next);
    return true;
}

static bool read_update(const struct adm_request *request, struct update *update,
                        struct fault *fault)
{
    const char *name = request->id;
    if (!jsonx_expect(request->body, json_type_object, "body", fault) ||
        !jsonx_read_text(request->body, "username", &name, fault))
        return false;
    if (strcmp(name, request->id) != 0)
        return fault_set(fault, FAULT_INVALID_INPUT,
                         "username: cannot be changed; create another user");
    update->draft.fields.name = bytes_str(request->id);
    if (!jsonx_read_uint(request->body, "keepOldPasswordSeconds", 0, MAX_KEEP_OLD_S,
                         &update->keep_old_s, fault))
        return false;
    update->ends_old = !update->keep_old_s && jsonx_get(request->body, "keepOldPasswordSeconds");
    json_object_object_del(request->body, "keepOldPasswordSeconds");
    json_object_object_del(request->body, "oldPasswordUntil"); /* it may be sent back as shown */
    struct draft *draft = &update->draft;
    if (!read_draft(request->body, adm_min_password_length(request->app->state), draft, fault))
        return false;
    return !update->keep_old_s || draft->password.len || draft->generate || draft->no_password ||
           fault_set(fault, FAULT_INVALID_INPUT, "keepOldPasswordSeconds: needs a new password");
}

static void hash_update(struct update *update)
{
    struct draft *draft = &update->draft;
    if (!update->keep_old_s || !draft->password.len) {
        hash_draft(draft);
        return;
    }
    struct adm_state *state = update->request->app->state;
    const struct user *old = user_set_find(&adm_state_lock(state)->users, draft->fields.name);
    char *old_hash = mem_strdup(old ? old->password_hash : "");
    adm_state_unlock(state);
    draft->fields.password_hash = draft->hash = password_hash_beside(old_hash, draft->password);
    free(old_hash);
}

static void audit_update(const struct adm_request *request, const struct update *update)
{
    const char *state = update->draft.fields.enabled ? ", enabled" : ", disabled";
    const char *password = update->draft.no_password ? ", no password" : ", new password";
    adm_audit(request, REASON_USER_UPDATED, "user %s%s%s%s%s%s%s%s", request->id,
              update->draft.hash ? password : "",
              update->keep_old_s ? ", old password kept"
              : update->ends_old ? ", old password ended"
                                 : "",
              jsonx_get(update->request->body, "acl") ? ", new rules" : "",
              jsonx_get(update->request->body, "groups") ? ", new groups" : "",
              jsonx_get(update->request->body, "attributes") ? ", new attributes" : "",
              jsonx_get(update->request->body, "clientIds") ? ", new client ids" : "",
              jsonx_get(update->request->body, "enabled") ? state : "");
}

static bool users_update(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    struct update update = { .request = request };
    bool updated = read_update(request, &update, fault);
    if (updated) {
        hash_update(&update);
        updated = adm_state_change(request->app->state, update_user, &update, fault);
    }
    if (updated && update.effect != ADM_UNCHANGED)
        audit_update(request, &update);
    if (updated) {
        reply->json = show_draft(&update.draft);
        adm_etag_reply(reply, update.tag);
    }
    draft_deinit(&update.draft);
    return updated;
}

static bool remove_user(struct adm_change *change, void *context, struct fault *fault)
{
    const struct user *user = find_unchanged(change, context, fault);
    if (user)
        adm_change_remove_user(change, user);
    return user != NULL;
}

static bool users_delete(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    (void)reply;
    if (!adm_state_change(request->app->state, remove_user, request, fault))
        return false;
    adm_audit(request, REASON_USER_DELETED, "user %s", request->id);
    return true;
}

/* The cursor is the name that the next page starts with, so paging survives changes. */
static void reply_page(const struct adm_request *request, const struct user_set *users,
                       const struct adm_page *page, struct adm_reply *reply)
{
    struct json_object *items = json_object_new_array();
    struct json_object *tags = json_object_new_object();
    struct bytes cursor = bytes_str(page->cursor);
    size_t first = tree_rank(&users->by_name, &cursor);
    const char *group = adm_query_given(request, "group");
    bool searches = page->q || group;
    size_t matched = 0;
    const char *next = NULL;
    /* Only a search has to look at every user for its total. */
    for (size_t i = searches ? 0 : first; i < user_set_count(users) && (searches || !next); i++) {
        const struct user *user = user_set_at(users, i);
        if (!adm_page_matches(page, (const char *)user->name.ptr) ||
            (group && !rights_has_group(user->rights, bytes_str(group))))
            continue;
        matched++;
        if (i < first || next)
            continue;
        if (json_object_array_length(items) < page->limit) {
            struct adm_etag tag = tag_of(request, user);
            json_object_array_add(items, user_to_json(user));
            jsonx_set_text(tags, (const char *)user->name.ptr, tag.text);
        } else {
            next = (const char *)user->name.ptr;
        }
    }
    adm_reply_page(reply, items, searches ? matched : user_set_count(users), next);
    jsonx_set(reply->json, "etags", tags);
}

static bool users_list(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    struct adm_page page;
    if (!adm_page_read(request, &page, fault))
        return false;
    reply_page(request, &adm_state_lock(request->app->state)->users, &page, reply);
    adm_state_unlock(request->app->state);
    adm_presence_describe_users(request->app->db, jsonx_get(reply->json, "items"));
    return true;
}

const struct adm_route adm_users_routes[] = {
    { "GET", "/api/users", ADM_ROLE_VIEWER, ADM_BODY_NONE, users_list },
    { "POST", "/api/users", ADM_ROLE_ADMIN, ADM_BODY_LARGE, users_create },
    { "GET", "/api/users/{name}", ADM_ROLE_VIEWER, ADM_BODY_NONE, users_get },
    { "PATCH", "/api/users/{name}", ADM_ROLE_ADMIN, ADM_BODY_MEDIUM, users_update },
    { "DELETE", "/api/users/{name}", ADM_ROLE_ADMIN, ADM_BODY_NONE, users_delete },
    { 0 },
};
