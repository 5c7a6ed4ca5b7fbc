#include "common/access/rights_json.h"

#include <stdlib.h>

#include "common/access/acl_json.h"
#include "common/access/client_ids.h"
#include "common/base/mem.h"
#include "common/text/jsonx.h"

static const char superuser_text[] = "superuser";

static bool read_text(struct json_object *value, size_t max, struct bytes *out, struct fault *fault)
{
    *out = jsonx_bytes(value);
    return (json_object_is_type(value, json_type_string) && out->len <= max &&
            bytes_is_text(*out)) ||
           fault_set(fault, FAULT_INVALID_INPUT, "must be text of at most %zu bytes", max);
}

struct list_kind {
    const char *key;
    size_t max_count;
    size_t max_bytes;
    bool (*check)(const char *text, struct fault *fault); /* or NULL */
};

static const struct list_kind group_list = { "groups", RIGHTS_MAX_GROUPS, GROUP_NAME_MAX_BYTES,
                                             NULL };
static const struct list_kind client_id_list = { "clientIds", RIGHTS_MAX_CLIENT_IDS,
                                                 RIGHTS_MAX_TEXT_BYTES, client_ids_check_pattern };

/* A text that is repeated counts once. NULL leaves items as they are. */
static bool read_list(const struct list_kind *kind, struct json_object *array, struct bytes *items,
                      size_t *count, struct fault *fault)
{
    if (!array)
        return true;
    if (!jsonx_expect(array, json_type_array, kind->key, fault))
        return false;
    if (json_object_array_length(array) > kind->max_count)
        return fault_set(fault, FAULT_INVALID_INPUT, "%s: must hold at most %zu items", kind->key,
                         kind->max_count);
    *count = 0;
    for (size_t i = 0; i < json_object_array_length(array); i++) {
        struct json_object *item = json_object_array_get_idx(array, i);
        if (!read_text(item, kind->max_bytes, &items[*count], fault) ||
            (kind->check && !kind->check(json_object_get_string(item), fault)))
            return fault_within(fault, "%s[%zu]: ", kind->key, i);
        size_t first = 0;
        while (!bytes_equal(items[first], items[*count]))
            first++;
        *count += first == *count;
    }
    return true;
}

/* Keeps them in order. An empty value removes the attribute. False if there is no room. */
static bool set_attribute(struct rights_parts *parts, struct attribute attribute)
{
    struct attribute *at = parts->attributes;
    struct attribute *end = at + parts->attribute_count;
    while (at < end && attribute_name_compare(at->name, attribute.name) < 0)
        at++;
    size_t replaced = at < end && attribute_name_compare(at->name, attribute.name) == 0;
    size_t added = attribute.value.len > 0;
    if (parts->attribute_count + added - replaced > RIGHTS_MAX_ATTRIBUTES)
        return false;
    memmove(at + added, at + replaced, ((size_t)(end - at) - replaced) * sizeof *at);
    if (added)
        *at = attribute;
    parts->attribute_count += added - replaced;
    return true;
}

/* Lays object, which may be NULL, over those in parts. Null or "" removes one. */
static bool read_attributes(struct json_object *object, struct rights_parts *parts,
                            struct fault *fault)
{
    if (!object)
        return true;
    if (!jsonx_expect(object, json_type_object, "attributes", fault))
        return false;
    json_object_object_foreach (object, removed, ignored) {
        (void)ignored;
        set_attribute(parts, (struct attribute){ .name = bytes_str(removed) });
    }
    json_object_object_foreach (object, key, value) {
        struct attribute next = { .name = bytes_str(key) };
        size_t count = parts->attribute_count;
        if (!attribute_name_check(next.name, fault) ||
            (value && !read_text(value, RIGHTS_MAX_TEXT_BYTES, &next.value, fault)))
            return fault_within(fault, "attributes.%.100s: ", key);
        if (next.value.len && !set_attribute(parts, next))
            return fault_set(fault, FAULT_INVALID_INPUT, "attributes: must hold at most %d items",
                             RIGHTS_MAX_ATTRIBUTES);
        if (next.value.len && parts->attribute_count == count)
            return fault_set(fault, FAULT_INVALID_INPUT,
                             "attributes.%s: is given twice, as letter case does not count", key);
    }
    return true;
}

bool rights_read(struct json_object *object, struct rights **rights, struct fault *fault)
{
    struct rights_parts parts;
    struct json_object *rules = NULL;
    rights_take_apart(*rights, &parts);
    if (!jsonx_read_array(object, "acl", &rules, fault) ||
        !read_list(&group_list, jsonx_get(object, "groups"), parts.groups, &parts.group_count,
                   fault) ||
        !read_attributes(jsonx_get(object, "attributes"), &parts, fault) ||
        !read_list(&client_id_list, jsonx_get(object, "clientIds"), parts.client_ids,
                   &parts.client_id_count, fault))
        return false;
    if (rules && !acl_from_json(rules, &parts.acl, fault))
        return fault_within(fault, "acl");
    struct rights *former = *rights;
    *rights = rights_new(&parts);
    rights_unref(former);
    if (rules)
        acl_unref(parts.acl);
    return true;
}

bool rights_from_source(struct acl *acl, struct json_object *groups, struct json_object *attributes,
                        struct rights **out, struct fault *fault)
{
    struct rights_parts parts;
    rights_take_apart(NULL, &parts);
    parts.acl = acl;
    parts.skips_unknown_groups = true;
    if (!read_list(&group_list, groups, parts.groups, &parts.group_count, fault) ||
        !read_attributes(attributes, &parts, fault))
        return false;
    *out = rights_new(&parts);
    return true;
}

static void write_list(struct json_object *object, const char *key, const struct bytes *items,
                       size_t count)
{
    struct json_object *array = jsonx_set(object, key, json_object_new_array_ext((int)count + 1));
    for (size_t i = 0; i < count; i++)
        json_object_array_add(array, jsonx_new_bytes(items[i]));
}

/* All but the rules. */
static void write_texts(const struct rights *rights, struct json_object *object, bool even_empty)
{
    struct rights_parts parts;
    rights_take_apart(rights, &parts);
    if (parts.group_count || even_empty)
        write_list(object, "groups", parts.groups, parts.group_count);
    if (parts.attribute_count || even_empty) {
        struct json_object *attributes = jsonx_set(object, "attributes", json_object_new_object());
        for (size_t i = 0; i < parts.attribute_count; i++) {
            char name[ATTRIBUTE_NAME_MAX_BYTES + 1];
            *bytes_put((uint8_t *)name, parts.attributes[i].name) = 0;
            jsonx_set_bytes(attributes, name, parts.attributes[i].value);
        }
    }
    if (parts.client_id_count || even_empty)
        write_list(object, "clientIds", parts.client_ids, parts.client_id_count);
}

void rights_write(const struct rights *rights, struct json_object *object)
{
    jsonx_set(object, "acl", acl_to_json(rights_acl(rights)));
    write_texts(rights, object, true);
}

void rights_write_stored(const struct rights *rights, struct json_object *object)
{
    jsonx_set(object, "acl", acl_to_json(rights_acl(rights)));
    write_texts(rights, object, false);
}

char *rights_serialize(const struct rights *rights)
{
    struct json_object *object = json_object_new_object();
    rights_write_stored(rights, object);
    if (acl_is_superuser(rights_acl(rights)))
        jsonx_set_text(object, "acl", superuser_text);
    char *text = bytes_dup(jsonx_print(object));
    json_object_put(object);
    return text;
}

/* Version 1 of the store holds the rules alone: an array, or the bare word for a superuser. */
static struct json_object *parse_stored(struct bytes text)
{
    struct fault fault;
    struct json_object *json = bytes_equal(text, bytes_str(superuser_text))
                                   ? json_object_new_string(superuser_text)
                                   : jsonx_parse(text, &fault);
    if (!json || json_object_is_type(json, json_type_object))
        return json;
    acl_escape_attributes(json);
    struct json_object *object = json_object_new_object();
    jsonx_set(object, "acl", json);
    return object;
}

bool rights_deserialize(struct bytes text, struct rights **out)
{
    struct fault fault;
    struct json_object *object = parse_stored(text);
    struct json_object *rules = jsonx_get(object, "acl");
    struct acl *acl =
        bytes_equal(jsonx_bytes(rules), bytes_str(superuser_text)) ? acl_superuser() : NULL;
    bool valid = rules && (acl || acl_from_narrowed_json(rules, &acl, &fault)) &&
                 rights_from_source(acl, jsonx_get(object, "groups"),
                                    jsonx_get(object, "attributes"), out, &fault);
    acl_unref(acl);
    json_object_put(object);
    return valid;
}
