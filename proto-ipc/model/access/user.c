#include "proto-ipc/model/access/user.h"

#include <stdlib.h>

#include "common/access/password.h"
#include "common/access/rights_json.h"
#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/text/jsonx.h"

/* Copies text and a NUL to *end, and moves *end past them. */
static struct bytes place_text(uint8_t **end, struct bytes text)
{
    struct bytes copy = bytes_of(*end, text.len);
    *end = bytes_put(*end, text);
    *(*end)++ = 0;
    return copy;
}

struct user *user_new(const struct user *fields)
{
    struct bytes hash = bytes_str(fields->password_hash);
    struct bytes old_hash =
        bytes_str(fields->old_password_until_ms ? fields->old_password_hash : "");
    size_t pair_size = old_hash.len ? hash.len + old_hash.len + 2 : 0;
    struct user *user =
        mem_alloc(sizeof *user + fields->name.len + hash.len + pair_size + fields->text.len + 3);
    uint8_t *end = (uint8_t *)(user + 1);
    *user = (struct user){ .id = fields->id,
                           .rights = rights_ref(fields->rights),
                           .enabled = fields->enabled };
    user->name = place_text(&end, fields->name);
    user->password_hash = (const char *)place_text(&end, hash).ptr;
    user->old_password_hash = "";
    user->old_password_until_ms = fields->old_password_until_ms;
    if (old_hash.len) { /* both hashes as one text, for user_password_hashes() */
        end = bytes_put(bytes_put(end, hash), BYTES(" "));
        user->old_password_hash = (const char *)place_text(&end, old_hash).ptr;
    }
    user->text = place_text(&end, fields->text);
    return user;
}

void user_free(struct user *user)
{
    if (!user)
        return;
    rights_unref(user->rights);
    free(user);
}

bool user_same_rights(const struct user *a, const struct user *b)
{
    return a->enabled == b->enabled && strcmp(a->password_hash, b->password_hash) == 0 &&
           a->rights == b->rights && a->old_password_until_ms == b->old_password_until_ms &&
           bytes_equal(bytes_str(a->old_password_hash), bytes_str(b->old_password_hash));
}

bool user_keeps_connections(const struct user *old, const struct user *user)
{
    return old->enabled == user->enabled && old->rights == user->rights &&
           user->old_password_until_ms && strcmp(user->old_password_hash, old->password_hash) == 0;
}

const char *user_password_hashes(const struct user *user, int64_t utc_ms)
{
    return *user->old_password_hash && utc_ms < user->old_password_until_ms
               ? user->old_password_hash - strlen(user->password_hash) - 1
               : user->password_hash;
}

bool user_read_rights(struct json_object *object, struct user *fields, struct fault *fault)
{
    return jsonx_read_bool(object, "enabled", &fields->enabled, fault) &&
           rights_read(object, &fields->rights, fault);
}

/* That a user has none must be said: a hash that was lost would otherwise go unnoticed. */
static bool read_hash(struct json_object *object, const char **hash, struct fault *fault)
{
    bool has_none = false;
    *hash = "";
    if (!jsonx_read_bool(object, "noPassword", &has_none, fault))
        return false;
    if (has_none)
        return !jsonx_get(object, "passwordHash") ||
               fault_set(fault, FAULT_INVALID_INPUT,
                         "passwordHash: cannot be given together with noPassword");
    return jsonx_require(object, "passwordHash", fault) &&
           jsonx_read_text(object, "passwordHash", hash, fault) &&
           (password_hash_valid(*hash) ||
            fault_set(fault, FAULT_INVALID_INPUT, "passwordHash: is not a hash of a known kind"));
}

static bool read_old_password(struct json_object *object, struct user *fields, struct fault *fault)
{
    if (!jsonx_read_text(object, "oldPasswordHash", &fields->old_password_hash, fault) ||
        !jsonx_read_time(object, "oldPasswordUntil", &fields->old_password_until_ms, fault))
        return false;
    if (!fields->old_password_hash)
        return true;
    if (!password_hash_valid(fields->old_password_hash))
        return fault_set(fault, FAULT_INVALID_INPUT,
                         "oldPasswordHash: is not a hash of a known kind");
    return jsonx_require(object, "oldPasswordUntil", fault);
}

bool user_read(struct json_object *object, struct user *fields, struct fault *fault)
{
    static const char *const keys[] = { "id",
                                        "username",
                                        "passwordHash",
                                        "noPassword",
                                        "oldPasswordHash",
                                        "oldPasswordUntil",
                                        USER_RIGHTS_KEYS,
                                        NULL };
    const char *name = "";
    if (!jsonx_check_keys(object, keys, fault) ||
        !jsonx_read_uint(object, "id", 1, USER_MAX_ID, &fields->id, fault) ||
        !jsonx_read_text(object, "username", &name, fault) ||
        !read_hash(object, &fields->password_hash, fault) ||
        !read_old_password(object, fields, fault))
        return false;
    /* The API makes shorter names, but one from another broker may be as long as MQTT allows. */
    fields->name = bytes_str(name);
    if (fields->name.len < 1 || fields->name.len > UINT16_MAX)
        return fault_set(fault, FAULT_INVALID_INPUT, "username: must be 1 to 65535 bytes long");
    fields->enabled = true;
    return user_read_rights(object, fields, fault);
}

static struct json_object *write_user(struct json_object *object, const struct user *user)
{
    jsonx_set_bytes(object, "username", user->name);
    jsonx_set_bool(object, "enabled", user->enabled);
    if (!*user->password_hash)
        jsonx_set_bool(object, "noPassword", true);
    return object;
}

struct json_object *user_to_json(const struct user *user)
{
    struct json_object *object = write_user(json_object_new_object(), user);
    rights_write(user->rights, object);
    if (user->old_password_until_ms > clock_utc_ms())
        jsonx_set_time(object, "oldPasswordUntil", user->old_password_until_ms);
    return object;
}

struct json_object *user_to_stored_json(const struct user *user)
{
    struct json_object *object = json_object_new_object();
    jsonx_set_int(object, "id", (int64_t)user->id);
    rights_write_stored(user->rights, write_user(object, user));
    if (*user->password_hash)
        jsonx_set_text(object, "passwordHash", user->password_hash);
    if (user->old_password_until_ms && bytes_str(user->old_password_hash).len)
        jsonx_set_text(object, "oldPasswordHash", user->old_password_hash);
    if (user->old_password_until_ms)
        jsonx_set_time(object, "oldPasswordUntil", user->old_password_until_ms);
    return object;
}

static struct user *user_of(const struct tree_node *node)
{
    return node ? CONTAINER_OF(node, struct user, by_name) : NULL;
}

static int compare_name(const void *key, const struct tree_node *node)
{
    return bytes_compare(*(const struct bytes *)key,
                         CONTAINER_OF(node, struct user, by_name)->name);
}

static uint64_t hash_id(uint64_t id)
{
    return bytes_hash(bytes_of(&id, sizeof id), 0);
}

void user_set_init(struct user_set *set)
{
    *set = (struct user_set){ .by_name.compare = compare_name };
}

void user_set_deinit(struct user_set *set)
{
    struct table_node *next = NULL;
    for (struct table_node *node = table_walk(&set->by_id, NULL); node; node = next) {
        next = table_walk(&set->by_id, node);
        user_free(CONTAINER_OF(node, struct user, by_id));
    }
    table_deinit(&set->by_id);
    user_set_init(set);
}

const struct user *user_set_find(const struct user_set *set, struct bytes name)
{
    return user_of(tree_find(&set->by_name, &name));
}

const struct user *user_set_find_id(const struct user_set *set, uint64_t id)
{
    for (struct table_node *n = table_find(&set->by_id, hash_id(id)); n; n = table_find_next(n)) {
        const struct user *user = CONTAINER_OF(n, struct user, by_id);
        if (user->id == id)
            return user;
    }
    return NULL;
}

const struct user *user_set_at(const struct user_set *set, size_t rank)
{
    return user_of(tree_at(&set->by_name, rank));
}

static void visit_below(const struct tree_node *node, user_visit_fn *visit, void *context)
{
    for (; node; node = node->child[1]) {
        visit_below(node->child[0], visit, context);
        visit(user_of(node), context);
    }
}

void user_set_each(const struct user_set *set, user_visit_fn *visit, void *context)
{
    visit_below(set->by_name.root, visit, context);
}

void user_set_add(struct user_set *set, struct user *user)
{
    tree_insert(&set->by_name, &user->name, &user->by_name);
    table_insert(&set->by_id, &user->by_id, hash_id(user->id));
}

struct user *user_set_take(struct user_set *set, struct bytes name)
{
    struct user *user = user_of(tree_remove(&set->by_name, &name));
    if (user)
        table_remove(&set->by_id, &user->by_id);
    return user;
}
