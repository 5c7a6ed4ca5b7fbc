#include "brokerd/auth/jwt/claims.h"

#include <stdlib.h>

#include "brokerd/auth/source/grants.h"
#include "common/access/rights_json.h"
#include "common/text/jsonx.h"

#define invalid(fault, ...) fault_set(fault, FAULT_INVALID_INPUT, __VA_ARGS__)

struct bytes bk_claim_text(struct json_object *value)
{
    if (json_object_is_type(value, json_type_array) || json_object_is_type(value, json_type_object))
        return bytes_of(NULL, 0);
    return json_object_is_type(value, json_type_string) ? jsonx_bytes(value)
                                                        : bytes_str(json_object_get_string(value));
}

/* A dot may lead into an object or be part of a name, as in "https://example.com/app.tenant", so
 * each is tried both ways. *value is NULL for a null, also for one on the way. */
/* NOLINTNEXTLINE(misc-no-recursion): JSONX_MAX_DEPTH bounds it */
static bool find_claim(struct json_object *object, const char *path, struct json_object **value)
{
    if (json_object_object_get_ex(object, path, value))
        return true;
    bool found = false;
    for (const char *dot = strchr(path, '.'); dot && !found; dot = strchr(dot + 1, '.')) {
        char *name = bytes_dup(bytes_of(path, (size_t)(dot - path)));
        found = json_object_object_get_ex(object, name, value) &&
                (!*value || find_claim(*value, dot + 1, value));
        free(name);
    }
    return found;
}

/* Providers write a list of one with or without its brackets. */
static size_t item_count(struct json_object *value)
{
    return json_object_is_type(value, json_type_array) ? json_object_array_length(value) : 1;
}

static struct bytes item_text(struct json_object *value, size_t index)
{
    return bk_claim_text(json_object_is_type(value, json_type_array)
                             ? json_object_array_get_idx(value, index)
                             : value);
}

static bool read_groups(struct json_object *claims, const char *path, struct json_object *groups,
                        struct fault *fault)
{
    struct json_object *value = NULL;
    if (!path || !find_claim(claims, path, &value))
        return true;
    for (size_t i = 0; i < item_count(value); i++) {
        struct bytes name = item_text(value, i);
        if (!name.ptr || !bytes_is_text(name))
            return invalid(fault, "%s: must be a name or a list of names", path);
        json_object_array_add(groups, jsonx_new_bytes(name));
    }
    return true;
}

static bool read_attributes(struct json_object *claims, const struct auth_pairs *paths,
                            struct json_object *attributes, struct fault *fault)
{
    for (size_t i = 0; i < paths->count; i++) {
        const struct auth_pair *path = &paths->items[i];
        struct json_object *value = NULL;
        if (!find_claim(claims, path->value, &value) || !item_count(value))
            continue;
        struct bytes text = item_text(value, 0);
        if (!text.ptr || !bytes_is_text(text) || item_count(value) > 1)
            return invalid(fault, "%s: must be one text or number", path->value);
        jsonx_set_bytes(attributes, path->name, text);
    }
    return true;
}

bool bk_claims_read_rights(const struct auth_jwt *config, struct json_object *claims,
                           struct rights **out, struct fault *fault)
{
    struct acl *acl = NULL;
    struct json_object *groups = json_object_new_array();
    struct json_object *attributes = json_object_new_object();
    bool valid = bk_grants_read(claims, &acl, fault) &&
                 read_groups(claims, config->groups_claim, groups, fault) &&
                 read_attributes(claims, &config->attribute_claims, attributes, fault) &&
                 rights_from_source(acl, groups, attributes, out, fault);
    acl_unref(acl);
    json_object_put(groups);
    json_object_put(attributes);
    return valid;
}
