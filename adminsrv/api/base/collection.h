/* What tokens, bans, bridges and groups have in common: each is a list in users.json whose items
 * are found by one key, and which is small enough to be edited as JSON. */
#pragma once

#include "adminsrv/http/route.h"
#include "adminsrv/state/change.h"

struct adm_collection {
    enum section section;
    const struct schema *schema; /* its `unique` is the key */
    const char *noun;            /* for messages */
    const char *searched[4];     /* the keys that q is looked for in; ends with NULL */
    /* Optional: whether an item still counts. Those that do not go at the next change. */
    bool (*is_current)(struct json_object *item);
    /* Optional: hides what the API does not show of an item. */
    void (*show)(struct json_object *item);
};

/* Gives a new item its "id" and "createdAt". Ids sort in the order of creation. */
void adm_collection_stamp(struct json_object *item);
/* Checks that a time, if there is one under key, is yet to come. */
bool adm_collection_check_future(struct json_object *item, const char *key, struct fault *fault);

/* Answers a page in the order of the keys, with each item's ETag. */
bool adm_collection_list(const struct adm_collection *collection, const struct adm_request *request,
                         struct adm_reply *reply, struct fault *fault);

/* The item with this key as it is stored, which the caller owns; or NULL. */
struct json_object *adm_collection_find(const struct adm_collection *collection,
                                        const struct adm_request *request, struct bytes key);

/* These return the item as it is shown, which the caller owns, or NULL. reply gets its ETag.
 * Removing and revising honour If-Match. */
struct json_object *adm_collection_get(const struct adm_collection *collection,
                                       const struct adm_request *request, struct adm_reply *reply,
                                       struct fault *fault);
struct json_object *adm_collection_add(const struct adm_collection *collection,
                                       const struct adm_request *request, struct json_object *item,
                                       struct adm_reply *reply, struct fault *fault);
struct json_object *adm_collection_remove(const struct adm_collection *collection,
                                          const struct adm_request *request, struct fault *fault);

/* Returns what takes stored's place, or NULL. */
typedef struct json_object *adm_revise_fn(const struct adm_request *request,
                                          struct json_object *stored, struct fault *fault);
struct json_object *adm_collection_revise(const struct adm_collection *collection,
                                          const struct adm_request *request, adm_revise_fn *revise,
                                          struct adm_reply *reply, struct fault *fault);
