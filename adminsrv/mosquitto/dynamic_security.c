/* Mosquitto tries a client's roles and then its groups' roles, each by priority and then by name.
 * Every role and every group becomes a group here, and a user lists them in that order. */
#include "adminsrv/mosquitto/dynamic_security.h"

#include <inttypes.h>
#include <stdlib.h>

#include "adminsrv/mosquitto/passwords.h"
#include "adminsrv/mosquitto/role_acls.h"
#include "adminsrv/mosquitto/rules.h"
#include "adminsrv/mosquitto/text.h"
#include "common/base/mem.h"

#define FILE_KEY "dynamicSecurity"
#define DEFAULT_GROUP "mosquitto-default"

/* A role or a group. */
struct part {
    const char *name;
    const char *group; /* its name here; NULL if it can have none */
    struct mosq_role role;
};

/* The place of a part in a list of them. */
struct rank {
    const struct part *part;
    int64_t priority;
};

struct reader {
    struct mosq_import *import;
    struct json_object *root;
    struct mosq_policy policy;
    struct part *parts;
    size_t part_count;
    struct json_object *roles;       /* name → index among parts */
    struct json_object *groups;      /* the same */
    struct json_object *taken;       /* its keys are the names of our groups */
    struct json_object *memberships; /* user name → [{groupname, priority}] */
    struct json_object *resolved;    /* a list of parts → {acl, groups} */
    struct json_object *defaults;    /* the rules that follow all others */
    struct buf label;
};

static size_t length_of(struct json_object *list)
{
    return json_object_is_type(list, json_type_array) ? json_object_array_length(list) : 0;
}

/* "" unless it is text. */
static const char *text_of(struct json_object *object, const char *key)
{
    struct fault ignored;
    const char *text = "";
    return jsonx_read_text(object, key, &text, &ignored) ? text : "";
}

/* Valid until the next call. */
static struct mosq_line place_of(struct reader *r, const char *noun, const char *name)
{
    r->label.len = 0;
    buf_printf(&r->label, "%s %s", noun, name);
    return (struct mosq_line){ .file = FILE_KEY, .shown = buf_bytes(&r->label) };
}

static const struct part *find_part(const struct reader *r, struct json_object *index,
                                    const char *name)
{
    struct json_object *found = jsonx_get(index, name);
    return found ? &r->parts[json_object_get_int64(found)] : NULL;
}

static int compare_ranks(const void *first, const void *second)
{
    const struct rank *a = first;
    const struct rank *b = second;
    if (a->priority != b->priority)
        return a->priority > b->priority ? -1 : 1;
    return strcmp(a->part->name, b->part->name);
}

/* Appends the parts that list names under key to out, as pointers and in Mosquitto's order. Like
 * Mosquitto, it passes over names that are unknown or repeated. */
static void add_ranked(const struct reader *r, struct json_object *list, const char *key,
                       struct json_object *index, struct buf *out)
{
    struct rank *ranks = mem_zalloc((length_of(list) + 1) * sizeof *ranks);
    struct json_object *seen = json_object_new_object();
    size_t count = 0;
    for (size_t i = 0; i < length_of(list); i++) {
        struct json_object *item = json_object_array_get_idx(list, i);
        struct json_object *priority = jsonx_get(item, "priority");
        const struct part *part = find_part(r, index, text_of(item, key));
        if (part && !jsonx_get(seen, part->name)) {
            ranks[count++] = (struct rank){ part, priority ? json_object_get_int64(priority) : -1 };
            jsonx_set_bool(seen, part->name, true);
        }
    }
    qsort(ranks, count, sizeof *ranks, compare_ranks);
    for (size_t i = 0; i < count; i++)
        *BUF_PUSH(out, const struct part *) = ranks[i].part;
    json_object_put(seen);
    free(ranks);
}

/* Whether an item can be read. The keys of seen are the names of those before it. */
static bool check_name(struct reader *r, const char *noun, const char *name,
                       struct json_object *seen)
{
    struct mosq_line place = place_of(r, noun, *name ? name : "without a name");
    if (!*name)
        adm_mosq_note(r->import, MOSQ_ERROR, &place, "its name is missing, or is not text");
    else if (jsonx_get(seen, name))
        adm_mosq_note(r->import, MOSQ_SKIPPED, &place, "an earlier one has this name");
    return *name && !jsonx_get(seen, name);
}

/* NULL for one that cannot be read. */
static struct part *new_part(struct reader *r, struct json_object *index, const char *name)
{
    if (!check_name(r, index == r->roles ? "role" : "group", name, index))
        return NULL;
    jsonx_set_int(index, name, (int64_t)r->part_count);
    r->parts[r->part_count].name = name;
    return &r->parts[r->part_count++];
}

/* Takes rules. Returns the name, which lasts, or NULL if it cannot be had. */
static const char *add_group(struct reader *r, const char *name, struct json_object *rules)
{
    struct fault unfit;
    if (jsonx_get(r->taken, name) || strlen(name) > GROUP_NAME_MAX_BYTES ||
        !field_check_line(name, &unfit)) {
        json_object_put(rules);
        return NULL;
    }
    struct json_object *group = json_object_new_object();
    jsonx_set_text(group, "name", name);
    jsonx_set(group, "acl", rules);
    json_object_array_add(r->import->groups, group);
    jsonx_set_bool(r->taken, name, true);
    return text_of(group, "name");
}

static void read_defaults(struct reader *r)
{
    static const char *const keys[] = {
        [MOSQ_SEND] = "publishClientSend",
        [MOSQ_SUBSCRIBE] = "subscribe",
        [MOSQ_RECEIVE] = "publishClientReceive",
    };
    struct mosq_line place = { .file = FILE_KEY, .shown = BYTES("defaultACLAccess") };
    bool *defaults = r->policy.defaults;
    for (enum mosq_list list = 0; list < MOSQ_LIST_COUNT; list++) {
        struct fault fault;
        if (!jsonx_read_bool(jsonx_get(r->root, "defaultACLAccess"), keys[list], &defaults[list],
                             &fault))
            adm_mosq_note(r->import, MOSQ_ERROR, &place, "%s", fault.message);
    }
    int access = (defaults[MOSQ_SEND] ? ACL_WRITE : 0) |
                 (defaults[MOSQ_SUBSCRIBE] && defaults[MOSQ_RECEIVE] ? ACL_READ : 0);
    if (!access)
        return;
    adm_mosq_add_everything(r->import, r->defaults, (uint8_t)access);
    add_group(r, DEFAULT_GROUP, jsonx_copy(r->defaults));
    adm_mosq_note(r->import, MOSQ_CHANGED, &place,
                  "what it allows is the group " DEFAULT_GROUP ", which each client has last; a "
                  "topic that starts with $ and is not named there needs a rule of its own");
}

static void read_roles(struct reader *r, struct json_object *list)
{
    for (size_t i = 0; i < length_of(list); i++) {
        struct json_object *json = json_object_array_get_idx(list, i);
        struct part *part = new_part(r, r->roles, text_of(json, "rolename"));
        if (!part)
            continue;
        struct mosq_line place = place_of(r, "role", part->name);
        adm_mosq_read_role_acls(r->import, &place, json, &part->role);
    }
}

static void note_members(struct reader *r, const char *group, struct json_object *members)
{
    for (size_t i = 0; i < length_of(members); i++) {
        struct json_object *member = json_object_array_get_idx(members, i);
        const char *name = text_of(member, "username");
        if (!jsonx_get(r->memberships, name))
            jsonx_set(r->memberships, name, json_object_new_array());
        struct json_object *membership = json_object_new_object();
        jsonx_set_text(membership, "groupname", group);
        jsonx_set(membership, "priority", json_object_get(jsonx_get(member, "priority")));
        json_object_array_add(jsonx_get(r->memberships, name), membership);
    }
}

static void read_groups(struct reader *r, struct json_object *list)
{
    for (size_t i = 0; i < length_of(list); i++) {
        struct json_object *json = json_object_array_get_idx(list, i);
        struct part *part = new_part(r, r->groups, text_of(json, "groupname"));
        if (!part)
            continue;
        struct buf roles = { 0 };
        add_ranked(r, jsonx_get(json, "roles"), "rolename", r->roles, &roles);
        for (size_t k = 0; k < BUF_COUNT(&roles, const struct part *); k++)
            adm_mosq_role_append(&r->policy, &part->role,
                                 &BUF_ITEMS(&roles, const struct part *)[k]->role);
        buf_deinit(&roles);
        note_members(r, part->name, jsonx_get(json, "clients"));
    }
}

/* The first role_count parts are roles, whose names yield to those of groups. */
static void add_groups(struct reader *r, size_t role_count)
{
    for (size_t i = 0; i < r->part_count && r->policy.effort <= MOSQ_MAX_EFFORT; i++) {
        struct part *part = &r->parts[i];
        bool is_role = i < role_count;
        bool yields = is_role && jsonx_get(r->groups, part->name);
        char *name = mem_printf("%s%s", yields ? "role:" : "", part->name);
        part->group = add_group(r, name, adm_mosq_role_rules(&r->policy, &part->role));
        struct mosq_line place = place_of(r, is_role ? "role" : "group", part->name);
        if (!part->group)
            adm_mosq_note(r->import, MOSQ_CHANGED, &place,
                          "no group can have this name, so its clients get its rules as their own");
        else if (yields)
            adm_mosq_note(r->import, MOSQ_CHANGED, &place, "becomes the group %s", name);
        free(name);
    }
}

/* {acl, groups, joined}; joined says that the parts gave their rules to acl. */
static struct json_object *resolve(struct reader *r, const struct part *const *parts, size_t count)
{
    struct mosq_role whole = { 0 };
    const struct mosq_role **roles = mem_zalloc((count + 1) * sizeof(const struct mosq_role *));
    bool separable = count < RIGHTS_MAX_GROUPS;
    for (size_t i = 0; i < count; i++) {
        roles[i] = &parts[i]->role;
        adm_mosq_role_append(&r->policy, &whole, roles[i]);
        separable &= parts[i]->group != NULL;
    }
    separable = separable && adm_mosq_roles_separable(&r->policy, &whole, roles, count);

    struct json_object *rights = json_object_new_object();
    jsonx_set(rights, "acl",
              separable ? json_object_new_array() : adm_mosq_role_rules(&r->policy, &whole));
    jsonx_set_bool(rights, "joined", !separable);
    struct json_object *groups = jsonx_set(rights, "groups", json_object_new_array());
    for (size_t i = 0; separable && i < count; i++)
        json_object_array_add(groups, json_object_new_string(parts[i]->group));
    if (length_of(r->defaults))
        json_object_array_add(groups, json_object_new_string(DEFAULT_GROUP));
    adm_mosq_role_deinit(&whole);
    free(roles);
    return rights;
}

/* Borrowed. A fleet's clients have the same few lists of roles. */
static struct json_object *rights_of(struct reader *r, struct json_object *client, const char *name)
{
    struct buf list = { 0 };
    add_ranked(r, jsonx_get(client, "roles"), "rolename", r->roles, &list);
    add_ranked(r, jsonx_get(r->memberships, name), "groupname", r->groups, &list);
    const struct part *const *parts = BUF_ITEMS(&list, const struct part *);
    size_t count = BUF_COUNT(&list, const struct part *);
    struct buf key = { 0 };
    buf_printf(&key, ":");
    for (size_t i = 0; i < count; i++)
        buf_printf(&key, "%td ", parts[i] - r->parts);
    struct json_object *rights = jsonx_get(r->resolved, (const char *)key.ptr);
    if (!rights)
        rights = jsonx_set(r->resolved, (const char *)key.ptr, resolve(r, parts, count));
    buf_deinit(&key);
    buf_deinit(&list);
    return rights;
}

/* Released with free(); "" for a client without a password. */
static char *hash_of(struct json_object *client)
{
    if (jsonx_get(client, "encoded_password") || !jsonx_get(client, "password"))
        return mem_strdup(text_of(client, "encoded_password"));
    return mem_printf("$7$%" PRId64 "$%s$%s",
                      json_object_get_int64(jsonx_get(client, "iterations")),
                      text_of(client, "salt"), text_of(client, "password"));
}

/* A pattern (client_ids.h) that matches this id alone. */
static struct json_object *exact_pattern(const char *id)
{
    struct buf pattern = { 0 };
    for (; *id; id++)
        buf_printf(&pattern, "%s%c", strchr("$*", *id) ? "$" : "", *id);
    struct json_object *json = jsonx_new_bytes(buf_bytes(&pattern));
    buf_deinit(&pattern);
    return json;
}

static struct json_object *user_fields(struct reader *r, struct json_object *client,
                                       const char *name, const struct mosq_line *place)
{
    struct json_object *rights = rights_of(r, client, name);
    struct json_object *user = json_object_new_object();
    jsonx_set_bool(user, "enabled", !json_object_get_boolean(jsonx_get(client, "disabled")));
    jsonx_set(user, "acl", json_object_get(jsonx_get(rights, "acl")));
    jsonx_set(user, "groups", json_object_get(jsonx_get(rights, "groups")));
    if (json_object_get_boolean(jsonx_get(rights, "joined")))
        adm_mosq_note(r->import, MOSQ_CHANGED, place,
                      "its roles and groups decide together what it may read, which groups here "
                      "cannot; it gets the result as its own rules");
    if (*text_of(client, "clientid")) {
        json_object_array_add(jsonx_set(user, "clientIds", json_object_new_array()),
                              exact_pattern(text_of(client, "clientid")));
        adm_mosq_note(r->import, MOSQ_CHANGED, place,
                      "it is confined to its client id, which here also keeps other users off it");
    }
    return user;
}

static void read_client(struct reader *r, struct json_object *client)
{
    struct mosq_import *import = r->import;
    const char *name = text_of(client, "username");
    if (!check_name(r, "client", name, import->clients))
        return;
    struct mosq_line place = place_of(r, "client", name);
    struct json_object *kept = jsonx_set(import->clients, name, json_object_new_object());
    char *hash = hash_of(client);
    jsonx_set_text(kept, "name", name);
    jsonx_set_text(kept, "hash", hash);
    const char *problem = *hash ? adm_mosq_hash_problem(bytes_str(hash)) : NULL;
    free(hash);
    if (strlen(name) > UINT16_MAX)
        problem = "the name must be 1 to 65535 bytes long";
    if (problem) {
        adm_mosq_note(import, MOSQ_ERROR, &place, "%s", problem);
        return;
    }
    *BUF_PUSH(&import->accounts, struct mosq_account) = (struct mosq_account){
        .name = jsonx_bytes(jsonx_get(kept, "name")),
        .hash = jsonx_bytes(jsonx_get(kept, "hash")),
        .file = FILE_KEY,
        .rights = jsonx_set(kept, "rights", user_fields(r, client, name, &place)),
    };
}

static void read_anonymous_group(struct reader *r)
{
    const struct part *group = find_part(r, r->groups, text_of(r->root, "anonymousGroup"));
    struct json_object *rules =
        group ? adm_mosq_role_rules(&r->policy, &group->role) : json_object_new_array();
    for (size_t i = 0; i < length_of(r->defaults); i++)
        json_object_array_add(rules, json_object_get(json_object_array_get_idx(r->defaults, i)));
    r->import->anonymous_acl = rules;
    if (group) {
        struct mosq_line place = place_of(r, "group", group->name);
        adm_mosq_note(r->import, MOSQ_CHANGED, &place, "its rules are copied to anonymousAcl");
    }
}

static bool read_root(struct reader *r, struct fault *fault)
{
    struct json_object *clients = NULL;
    struct json_object *groups = NULL;
    struct json_object *roles = NULL;
    if (!jsonx_expect(r->root, json_type_object, "the file", fault) ||
        !jsonx_read_array(r->root, "clients", &clients, fault) ||
        !jsonx_read_array(r->root, "groups", &groups, fault) ||
        !jsonx_read_array(r->root, "roles", &roles, fault))
        return false;
    r->parts = mem_zalloc((length_of(roles) + length_of(groups) + 1) * sizeof *r->parts);
    read_defaults(r);
    read_roles(r, roles);
    size_t role_count = r->part_count;
    read_groups(r, groups);
    add_groups(r, role_count);
    read_anonymous_group(r);
    for (size_t i = 0; i < length_of(clients) && r->policy.effort <= MOSQ_MAX_EFFORT; i++)
        read_client(r, json_object_array_get_idx(clients, i));
    adm_mosq_note(r->import, MOSQ_IMPORTED, &(struct mosq_line){ .file = FILE_KEY },
                  "the roles and groups of dynamic security become groups; a group gets a copy of "
                  "its roles' rules");
    return r->policy.effort <= MOSQ_MAX_EFFORT ||
           fault_set(fault, FAULT_TOO_LARGE, "its roles hold too many rules to be combined");
}

bool adm_mosq_read_dynamic_security(struct mosq_import *import, struct fault *fault)
{
    if (!import->dynamic_security)
        return true;
    struct reader r = { .import = import, .defaults = json_object_new_array() };
    struct json_object **const indexes[] = { &r.roles, &r.groups, &r.taken, &r.memberships,
                                             &r.resolved };
    for (size_t i = 0; i < ARRAY_LEN(indexes); i++)
        *indexes[i] = json_object_new_object();
    r.root = jsonx_parse(bytes_str(import->dynamic_security), fault);
    bool read = r.root && read_root(&r, fault);
    for (size_t i = 0; i < r.part_count; i++)
        adm_mosq_role_deinit(&r.parts[i].role);
    for (size_t i = 0; i < ARRAY_LEN(indexes); i++)
        json_object_put(*indexes[i]);
    free(r.parts);
    json_object_put(r.defaults);
    json_object_put(r.root);
    buf_deinit(&r.label);
    return read || fault_within(fault, FILE_KEY ": ");
}
