#include "adminsrv/api/base/collection.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "adminsrv/base/app.h"
#include "adminsrv/http/etag.h"
#include "adminsrv/http/query.h"
#include "adminsrv/http/reply.h"
#include "adminsrv/state/transaction.h"
#include "common/base/clock.h"
#include "common/base/mem.h"
#include "proto-ipc/model/base/chosen.h"

struct edit {
    const struct adm_collection *collection;
    const struct adm_request *request;
    bool (*apply)(struct edit *edit, struct json_object *items, struct fault *fault);
    adm_revise_fn *revise;
    struct json_object *given;
    struct json_object *result;
    struct adm_etag tag; /* of the result */
};

/* An item beside its key, for sorting. */
struct entry {
    struct bytes key;
    struct json_object *item;
};

void adm_collection_stamp(struct json_object *item)
{
    char random[PASSWORD_SECRET_SIZE];
    char id[32];
    int64_t now_ms = clock_utc_ms();
    password_new_token(random);
    (void)snprintf(id, sizeof id, "%011" PRIx64 "%.9s", (uint64_t)now_ms, random);
    jsonx_set_text(item, "id", id);
    jsonx_set_time(item, "createdAt", now_ms);
}

bool adm_collection_check_future(struct json_object *item, const char *key, struct fault *fault)
{
    int64_t time_ms = INT64_MAX;
    if (!jsonx_read_time(item, key, &time_ms, fault))
        return false;
    return time_ms > clock_utc_ms() ||
           fault_set(fault, FAULT_INVALID_INPUT, "%s: lies in the past", key);
}

static struct bytes key_of(const struct adm_collection *collection, struct json_object *item)
{
    return jsonx_bytes(jsonx_get(item, collection->schema->unique));
}

/* Takes stored, the whole list. */
static struct json_object *current_items(const struct adm_collection *collection,
                                         struct json_object *stored)
{
    struct json_object *items = json_object_new_array();
    for (size_t i = 0; i < json_object_array_length(stored); i++) {
        struct json_object *item = json_object_array_get_idx(stored, i);
        if (!collection->is_current || collection->is_current(item))
            json_object_array_add(items, json_object_get(item));
    }
    json_object_put(stored);
    return items;
}

static struct json_object *load(const struct adm_collection *collection,
                                const struct adm_request *request)
{
    return current_items(collection,
                         adm_state_section_json(request->app->state, collection->section));
}

static bool find(const struct adm_collection *collection, struct json_object *items,
                 struct bytes key, size_t *index, struct fault *fault)
{
    for (*index = 0; *index < json_object_array_length(items); ++*index) {
        if (bytes_equal(key_of(collection, json_object_array_get_idx(items, *index)), key))
            return true;
    }
    return fault_set(fault, FAULT_NOT_FOUND, "there is no %s \"%.*s\"", collection->noun,
                     BYTES_ARG(key));
}

static struct json_object *shown(const struct adm_collection *collection, struct json_object *item)
{
    struct json_object *copy = chosen_with_defaults(collection->schema, item);
    if (collection->show)
        collection->show(copy);
    return copy;
}

static struct adm_etag tag_of(const struct adm_request *request, struct json_object *item)
{
    return adm_etag_of(request, json_object_get(item));
}

static bool matches(const struct adm_collection *collection, const struct adm_page *page,
                    struct json_object *item)
{
    for (const char *const *key = collection->searched; *key; key++) {
        if (adm_page_matches(page, json_object_get_string(jsonx_get(item, *key))))
            return true;
    }
    return false;
}

static int compare_entries(const void *a, const void *b)
{
    return bytes_compare(((const struct entry *)a)->key, ((const struct entry *)b)->key);
}

struct json_object *adm_collection_find(const struct adm_collection *collection,
                                        const struct adm_request *request, struct bytes key)
{
    struct json_object *all = load(collection, request);
    struct json_object *found = NULL;
    for (size_t i = 0; !found && i < json_object_array_length(all); i++) {
        if (bytes_equal(key_of(collection, json_object_array_get_idx(all, i)), key))
            found = json_object_get(json_object_array_get_idx(all, i));
    }
    json_object_put(all);
    return found;
}

bool adm_collection_list(const struct adm_collection *collection, const struct adm_request *request,
                         struct adm_reply *reply, struct fault *fault)
{
    struct adm_page page;
    if (!adm_page_read(request, &page, fault))
        return false;
    struct json_object *all = load(collection, request);
    struct entry *entries = mem_zalloc((json_object_array_length(all) + 1) * sizeof *entries);
    size_t count = 0;
    for (size_t i = 0; i < json_object_array_length(all); i++) {
        struct json_object *item = json_object_array_get_idx(all, i);
        if (matches(collection, &page, item))
            entries[count++] = (struct entry){ key_of(collection, item), item };
    }
    qsort(entries, count, sizeof *entries, compare_entries);

    struct json_object *items = json_object_new_array();
    struct json_object *tags = json_object_new_object();
    size_t at = 0;
    for (; at < count && json_object_array_length(items) < page.limit; at++) {
        const struct entry *entry = &entries[at];
        if (bytes_compare(entry->key, bytes_str(page.cursor)) < 0)
            continue;
        json_object_array_add(items, shown(collection, entry->item));
        struct adm_etag tag = tag_of(request, entry->item);
        jsonx_set_text(tags, (const char *)entry->key.ptr, tag.text);
    }
    adm_reply_page(reply, items, count, (const char *)entries[at].key.ptr);
    jsonx_set(reply->json, "etags", tags);
    free(entries);
    json_object_put(all);
    return true;
}

struct json_object *adm_collection_get(const struct adm_collection *collection,
                                       const struct adm_request *request, struct adm_reply *reply,
                                       struct fault *fault)
{
    struct json_object *items = load(collection, request);
    struct json_object *item = NULL;
    size_t index = 0;
    if (find(collection, items, bytes_str(request->id), &index, fault)) {
        item = shown(collection, json_object_array_get_idx(items, index));
        adm_etag_reply(reply, tag_of(request, json_object_array_get_idx(items, index)));
    }
    json_object_put(items);
    return item;
}

/* Checked alone, so that a fault names the request's field and not a place in the list. */
static struct json_object *checked(const struct adm_collection *collection,
                                   struct json_object *item, struct fault *fault)
{
    const void *model = model_read(collection->schema, item, fault);
    struct json_object *stored = model ? schema_write_stored(collection->schema, model) : NULL;
    model_unref(model);
    return stored;
}

static bool add(struct edit *edit, struct json_object *items, struct fault *fault)
{
    const struct adm_collection *collection = edit->collection;
    struct json_object *item = checked(collection, edit->given, fault);
    if (!item)
        return false;
    size_t index = 0;
    struct bytes key = key_of(collection, item);
    bool exists = find(collection, items, key, &index, fault);
    json_object_array_add(items, item);
    edit->result = shown(collection, item);
    edit->tag = tag_of(edit->request, item);
    return !exists || fault_set(fault, FAULT_DUPLICATE, "%s: \"%.*s\" exists already",
                                collection->schema->unique, BYTES_ARG(key));
}

/* The item that the request names, provided that it passes If-Match. */
static bool find_unchanged(const struct edit *edit, struct json_object *items, size_t *index,
                           struct fault *fault)
{
    const struct adm_request *request = edit->request;
    return find(edit->collection, items, bytes_str(request->id), index, fault) &&
           adm_etag_check(request, tag_of(request, json_object_array_get_idx(items, *index)),
                          fault);
}

static bool replace(struct edit *edit, struct json_object *items, struct fault *fault)
{
    size_t index = 0;
    if (!find_unchanged(edit, items, &index, fault))
        return false;
    struct json_object *revised =
        edit->revise(edit->request, json_object_array_get_idx(items, index), fault);
    struct json_object *item = revised ? checked(edit->collection, revised, fault) : NULL;
    json_object_put(revised);
    if (!item)
        return false;
    json_object_array_put_idx(items, index, item);
    edit->result = shown(edit->collection, item);
    edit->tag = tag_of(edit->request, item);
    return true;
}

static bool drop(struct edit *edit, struct json_object *items, struct fault *fault)
{
    size_t index = 0;
    if (!find_unchanged(edit, items, &index, fault))
        return false;
    edit->result = shown(edit->collection, json_object_array_get_idx(items, index));
    json_object_array_del_idx(items, index, 1);
    return true;
}

static bool edit_list(struct adm_change *change, void *context, struct fault *fault)
{
    struct edit *edit = context;
    enum section section = edit->collection->section;
    json_object_put(edit->result);
    edit->result = NULL;
    struct json_object *items = current_items(edit->collection, adm_change_json(change, section));
    bool edited = edit->apply(edit, items, fault) &&
                  adm_change_set(change, section, items, section_path(section), fault);
    json_object_put(items);
    return edited;
}

/* reply is NULL where there is no item left to tag. */
static struct json_object *run(struct edit edit, struct adm_reply *reply, struct fault *fault)
{
    if (!adm_state_change(edit.request->app->state, edit_list, &edit, fault)) {
        json_object_put(edit.result);
        return NULL;
    }
    if (reply)
        adm_etag_reply(reply, edit.tag);
    return edit.result;
}

struct json_object *adm_collection_add(const struct adm_collection *collection,
                                       const struct adm_request *request, struct json_object *item,
                                       struct adm_reply *reply, struct fault *fault)
{
    return run((struct edit){ collection, request, .apply = add, .given = item }, reply, fault);
}

struct json_object *adm_collection_revise(const struct adm_collection *collection,
                                          const struct adm_request *request, adm_revise_fn *revise,
                                          struct adm_reply *reply, struct fault *fault)
{
    return run((struct edit){ collection, request, .apply = replace, .revise = revise }, reply,
               fault);
}

struct json_object *adm_collection_remove(const struct adm_collection *collection,
                                          const struct adm_request *request, struct fault *fault)
{
    return run((struct edit){ collection, request, .apply = drop }, NULL, fault);
}
