/* Built-in MQTT users. */
#pragma once

#include "common/access/rights.h"
#include "common/containers/table.h"
#include "common/containers/tree.h"

/* The largest id: every JSON reader keeps it exactly. */
#define USER_MAX_ID ((UINT64_C(1) << 53) - 1)
/* The keys that user_read_rights() reads. */
#define USER_RIGHTS_KEYS "enabled", "acl", "groups", "attributes", "clientIds"

/* One allocation, immutable while in a set. A change replaces it with another of the same id. */
struct user {
    struct tree_node by_name;
    struct table_node by_id;
    uint64_t id;               /* never 0, and never given to another user */
    struct bytes name;         /* followed by a NUL */
    const char *password_hash; /* empty for one that logs in only by certificate */
    /* Its former password is good too until this UTC time, unless that is 0. The hash is "" or
     * NULL if there is none. */
    const char *old_password_hash;
    int64_t old_password_until_ms;
    struct rights *rights;
    bool enabled;
    struct bytes text; /* its JSON in users.json; kept by adminsrv only */
};

/* Owns its users. */
struct user_set {
    struct tree by_name;
    struct table by_id;
};

/* Copies the texts of fields, and takes a reference to its rights. */
struct user *user_new(const struct user *fields);
void user_free(struct user *user); /* accepts NULL */
/* Whether a login, and what it may do, would be the same for both. */
bool user_same_rights(const struct user *a, const struct user *b);
/* Whether the change from old to user only gives it a password beside the one that it had. */
bool user_keeps_connections(const struct user *old, const struct user *user);
/* For password_verify_either(): the hashes that are good at that time. user is from user_new(). */
const char *user_password_hashes(const struct user *user, int64_t utc_ms);

/* Reads "enabled" and the members of rights_read() into fields, which keeps what the object leaves
 * out. fields->rights is the caller's to release, before and after. */
bool user_read_rights(struct json_object *object, struct user *fields, struct fault *fault);
/* The same for a whole stored user, into zeroed fields, whose texts then borrow from object. An
 * absent id reads 0. */
bool user_read(struct json_object *object, struct user *fields, struct fault *fault);
/* As the API shows it, and as it is stored. */
struct json_object *user_to_json(const struct user *user);
struct json_object *user_to_stored_json(const struct user *user);

void user_set_init(struct user_set *set);
void user_set_deinit(struct user_set *set);
/* These return NULL where there is none. A user lasts until the set next changes. */
const struct user *user_set_find(const struct user_set *set, struct bytes name);
const struct user *user_set_find_id(const struct user_set *set, uint64_t id);
/* In the order of their names' bytes. */
const struct user *user_set_at(const struct user_set *set, size_t rank);
/* In the order of names, and in linear time. visit must not change the set. */
typedef void user_visit_fn(const struct user *user, void *context);
void user_set_each(const struct user_set *set, user_visit_fn *visit, void *context);

static inline size_t user_set_count(const struct user_set *set)
{
    return tree_count(&set->by_name);
}

/* Takes user, whose name and id are not in the set. */
void user_set_add(struct user_set *set, struct user *user);
/* Hands the user over to the caller, or returns NULL. */
struct user *user_set_take(struct user_set *set, struct bytes name);
