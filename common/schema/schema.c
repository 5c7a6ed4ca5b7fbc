#include "common/schema/schema.h"

#include <assert.h>
#include <stdlib.h>

#include "common/base/mem.h"

/* Copied out, as the type of its items differs from that of the member. */
static struct schema_list list_at(const void *place)
{
    struct schema_list list;
    memcpy(&list, place, sizeof list);
    return list;
}

const struct field *schema_find(const struct schema *schema, const char *key)
{
    for (const struct field *field = schema->fields; field->key; field++) {
        if (strcmp(field->key, key) == 0)
            return field;
    }
    return NULL;
}

static bool read_list(const struct field *field, struct json_object *object, void *place,
                      struct fault *fault)
{
    struct json_object *array = NULL;
    if (!jsonx_read_array(object, field->key, &array, fault))
        return false;
    return schema_read_list(field->item, array, field->max, place, fault) ||
           fault_within(fault, "%s", field->key);
}

static void write_list(const struct field *field, struct json_object *object, const void *place)
{
    jsonx_set(object, field->key, schema_write_list(field->item, place));
}

static void free_list(const struct field *field, void *place)
{
    schema_deinit_list(field->item, place);
    memset(place, 0, sizeof(struct schema_list));
}

const struct field_type FIELD_LIST = { JSON_TYPE(array), read_list, write_list, free_list };

static bool check_keys(const struct schema *schema, struct json_object *object, struct fault *fault)
{
    json_object_object_foreach (object, key, member) {
        (void)member;
        if (!schema_find(schema, key))
            return fault_set(fault, FAULT_INVALID_INPUT, "%.100s: unknown key", key);
    }
    return true;
}

static uint64_t bit_of(const struct schema *schema, const struct field *field)
{
    assert(field - schema->fields < 64);
    return UINT64_C(1) << (field - schema->fields);
}

static bool is_stored(const struct schema *schema, const struct field *field, const void *value)
{
    const void *chosen = (const char *)value + schema->chosen_offset;
    return !schema->keeps_choices || (*(const uint64_t *)chosen & bit_of(schema, field));
}

static void choose(const struct schema *schema, const struct field *field, void *value)
{
    void *chosen = (char *)value + schema->chosen_offset;
    *(uint64_t *)chosen |= bit_of(schema, field);
}

bool schema_read(const struct schema *schema, struct json_object *object, void *value,
                 struct fault *fault)
{
    if (object && !check_keys(schema, object, fault))
        return false;
    for (const struct field *field = schema->fields; field->key; field++) {
        if (field->required && !jsonx_require(object, field->key, fault))
            return false;
        if (!field->type->read(field, object, (char *)value + field->offset, fault))
            return false;
        if (schema->keeps_choices && jsonx_get(object, field->key))
            choose(schema, field, value);
    }
    return !schema->finish || schema->finish(value, fault);
}

bool schema_replace(const struct field *field, const char *name, struct json_object *json,
                    void *value, struct fault *fault)
{
    void *place = (char *)value + field->offset;
    if (field->type->release)
        field->type->release(field, place);
    struct field renamed = *field;
    renamed.key = name;
    struct json_object *object = json_object_new_object();
    jsonx_set(object, name, json_object_get(json));
    bool ok = field->type->read(&renamed, object, place, fault);
    json_object_put(object);
    return ok;
}

struct json_object *schema_write(const struct schema *schema, const void *value)
{
    struct json_object *object = json_object_new_object();
    for (const struct field *field = schema->fields; field->key; field++)
        field->type->write(field, object, (const char *)value + field->offset);
    return object;
}

struct json_object *schema_write_stored(const struct schema *schema, const void *value)
{
    struct json_object *object = json_object_new_object();
    for (const struct field *field = schema->fields; field->key; field++) {
        if (is_stored(schema, field, value))
            field->type->write(field, object, (const char *)value + field->offset);
    }
    return object;
}

struct json_object *schema_defaults(const struct schema *schema)
{
    struct json_object *object = json_object_new_object();
    char *value = mem_zalloc(schema->size);
    for (const struct field *field = schema->fields; field->key; field++) {
        struct fault none;
        if (!field->required && field->type->write &&
            field->type->read(field, NULL, value + field->offset, &none))
            field->type->write(field, object, value + field->offset);
    }
    schema_deinit(schema, value);
    free(value);
    return object;
}

void schema_deinit(const struct schema *schema, void *value)
{
    if (schema->release)
        schema->release(value);
    for (const struct field *field = schema->fields; field->key; field++) {
        if (field->type->release)
            field->type->release(field, (char *)value + field->offset);
    }
}

static bool check_unique(const struct schema *item, struct schema_list list, struct fault *fault)
{
    size_t offset = schema_find(item, item->unique)->offset;
    struct json_object *seen = json_object_new_object();
    bool unique = true;
    for (size_t i = 0; unique && i < list.count; i++) {
        const char *text = *(char **)(void *)(list.items + i * item->size + offset);
        if (jsonx_get(seen, text))
            unique = fault_set(fault, FAULT_DUPLICATE, "[%zu].%s: \"%s\" is used twice", i,
                               item->unique, text);
        jsonx_set_bool(seen, text, true);
    }
    json_object_put(seen);
    return unique;
}

bool schema_read_list(const struct schema *item, struct json_object *array, size_t max, void *list,
                      struct fault *fault)
{
    size_t count = array ? json_object_array_length(array) : 0;
    if (count == 0)
        return true;
    if (!field_check_count(count, max, fault))
        return false;

    struct schema_list read = { mem_zalloc(count * item->size), count };
    memcpy(list, &read, sizeof read);
    for (size_t i = 0; i < count; i++) {
        struct json_object *object = json_object_array_get_idx(array, i);
        if (!jsonx_expect(object, json_type_object, "", fault))
            return fault_within(fault, "[%zu]", i);
        if (!schema_read(item, object, read.items + i * item->size, fault))
            return fault_within(fault, "[%zu].", i);
    }
    return !item->unique || check_unique(item, read, fault);
}

static struct json_object *write_each(const struct schema *item, const void *list,
                                      struct json_object *(*write_item)(const struct schema *,
                                                                        const void *))
{
    struct schema_list all = list_at(list);
    struct json_object *array = json_object_new_array();
    for (size_t i = 0; i < all.count; i++)
        json_object_array_add(array, write_item(item, all.items + i * item->size));
    return array;
}

struct json_object *schema_write_list(const struct schema *item, const void *list)
{
    return write_each(item, list, schema_write);
}

struct json_object *schema_write_stored_list(const struct schema *item, const void *list)
{
    return write_each(item, list, schema_write_stored);
}

void schema_deinit_list(const struct schema *item, void *list)
{
    struct schema_list all = list_at(list);
    for (size_t i = 0; i < all.count; i++)
        schema_deinit(item, all.items + i * item->size);
    free(all.items);
}

bool schema_same_output(struct json_object *first, struct json_object *second)
{
    bool equal = json_object_equal(first, second);
    json_object_put(first);
    json_object_put(second);
    return equal;
}
