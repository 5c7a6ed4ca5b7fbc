#include "proto-ipc/model/schema.h"

#include <assert.h>
#include <stdlib.h>

#include "common/access/acl.h"
#include "common/base/mem.h"
#include "common/config/config.h"

#define MIN_RATE 0.001
#define LAST_TIME_MS INT64_C(253402300799999) /* the end of the year 9999 */

enum { MAX_LINE_BYTES = 1024 };

/* Copied out, as the type of its items differs from that of the member. */
static struct schema_list list_at(const void *place)
{
    struct schema_list list;
    memcpy(&list, place, sizeof list);
    return list;
}

static const struct field *find_field(const struct schema *schema, const char *key)
{
    for (const struct field *field = schema->fields; field->key; field++) {
        if (strcmp(field->key, key) == 0)
            return field;
    }
    return NULL;
}

bool schema_check_line(const char *text, struct fault *fault)
{
    for (size_t i = 0; text[i]; i++) {
        if ((unsigned char)text[i] < ' ' || text[i] == '\x7f')
            return fault_set(fault, FAULT_INVALID_INPUT,
                             "holds a control character at position %zu", i + 1);
    }
    return true;
}

static bool check_text(const struct field *field, const char *text, uint64_t max,
                       struct fault *fault)
{
    size_t len = strlen(text);
    if (len < field->min)
        return fault_set(fault, FAULT_INVALID_INPUT, "must not be empty");
    if (len > max)
        return fault_set(fault, FAULT_INVALID_INPUT, "must be at most %llu bytes long",
                         (unsigned long long)max);
    if (field->type != FIELD_TEXT && field->type != FIELD_TEXTS && !schema_check_line(text, fault))
        return false;
    return len == 0 || !field->check || field->check(text, fault);
}

static bool read_bool(const struct field *field, struct json_object *object, void *place,
                      struct fault *fault)
{
    *(bool *)place = field->initial;
    return jsonx_read_bool(object, field->key, place, fault);
}

static bool read_number(const struct field *field, struct json_object *object, void *place,
                        struct fault *fault)
{
    *(uint64_t *)place = field->initial;
    return jsonx_read_uint(object, field->key, field->min, field->max, place, fault);
}

static bool read_rate(const struct field *field, struct json_object *object, void *place,
                      struct fault *fault)
{
    struct json_object *value = jsonx_get(object, field->key);
    bool numeric =
        json_object_is_type(value, json_type_int) || json_object_is_type(value, json_type_double);
    double rate = numeric ? json_object_get_double(value) : 0;
    if (!(rate >= MIN_RATE && rate <= (double)field->max))
        return fault_set(fault, FAULT_INVALID_INPUT, "%s: must be a number from %g to %llu",
                         field->key, MIN_RATE, (unsigned long long)field->max);
    /* It is stored with three decimals, and must read back the same. */
    *(double *)place = (double)(uint64_t)(rate * 1000 + 0.5) / 1000;
    return true;
}

static bool read_choice(const struct field *field, struct json_object *object, void *place,
                        struct fault *fault)
{
    *(int *)place = (int)field->initial;
    return jsonx_read_enum(object, field->key, field->choices, place, fault);
}

static bool read_time(const struct field *field, struct json_object *object, void *place,
                      struct fault *fault)
{
    int64_t *time_ms = place;
    if (!jsonx_read_time(object, field->key, time_ms, fault))
        return false;
    /* 0 would read as "never", and a five-digit year would not read back at all. */
    if (jsonx_get(object, field->key) && *time_ms < 1)
        *time_ms = 1;
    if (*time_ms > LAST_TIME_MS)
        *time_ms = LAST_TIME_MS;
    return true;
}

static bool read_text(const struct field *field, struct json_object *object, void *place,
                      struct fault *fault)
{
    const char *text = "";
    if (!jsonx_read_text(object, field->key, &text, fault))
        return false;
    *(char **)place = mem_strdup(text);
    return check_text(field, text, field->max, fault) || fault_within(fault, "%s: ", field->key);
}

static bool read_acl(const struct field *field, struct json_object *object, void *place,
                     struct fault *fault)
{
    struct json_object *rules = NULL;
    if (!jsonx_read_array(object, field->key, &rules, fault))
        return false;
    return !rules || acl_from_json(rules, place, fault) || fault_within(fault, "%s", field->key);
}

static bool check_count(size_t count, size_t max, struct fault *fault)
{
    return count <= max ||
           fault_set(fault, FAULT_INVALID_INPUT, ": must hold at most %zu items", max);
}

static bool read_lines(const struct field *field, struct json_object *object, void *place,
                       struct fault *fault)
{
    struct json_object *array = NULL;
    if (!jsonx_read_array(object, field->key, &array, fault))
        return false;
    size_t count = array ? json_object_array_length(array) : 0;
    if (!check_count(count, field->max, fault))
        return fault_within(fault, "%s", field->key);

    struct text_list *lines = place;
    uint64_t max_bytes = field->type == FIELD_TEXTS ? UINT16_MAX : MAX_LINE_BYTES;
    lines->items = mem_zalloc((count + 1) * sizeof *lines->items);
    for (size_t i = 0; i < count; i++) {
        struct bytes text = jsonx_bytes(json_object_array_get_idx(array, i));
        if (!text.len || !bytes_is_text(text))
            return fault_set(fault, FAULT_INVALID_INPUT, "%s[%zu]: must be text that is not empty",
                             field->key, i);
        lines->items[lines->count++] = bytes_dup(text);
        if (!check_text(field, lines->items[i], max_bytes, fault))
            return fault_within(fault, "%s[%zu]: ", field->key, i);
    }
    return true;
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

static void write_bool(const struct field *field, struct json_object *object, const void *place)
{
    jsonx_set_bool(object, field->key, *(const bool *)place);
}

static void write_number(const struct field *field, struct json_object *object, const void *place)
{
    jsonx_set_int(object, field->key, (int64_t)(*(const uint64_t *)place));
}

static void write_rate(const struct field *field, struct json_object *object, const void *place)
{
    jsonx_set_real(object, field->key, *(const double *)place);
}

static void write_choice(const struct field *field, struct json_object *object, const void *place)
{
    jsonx_set_text(object, field->key, field->choices[*(const int *)place]);
}

static void write_time(const struct field *field, struct json_object *object, const void *place)
{
    jsonx_set_time(object, field->key, *(const int64_t *)place);
}

static void write_text(const struct field *field, struct json_object *object, const void *place)
{
    jsonx_set_text(object, field->key, *(char *const *)place);
}

static void write_acl(const struct field *field, struct json_object *object, const void *place)
{
    jsonx_set(object, field->key, acl_to_json(*(struct acl *const *)place));
}

static void write_lines(const struct field *field, struct json_object *object, const void *place)
{
    const struct text_list *lines = place;
    struct json_object *array = jsonx_set(object, field->key, json_object_new_array());
    for (size_t i = 0; i < lines->count; i++)
        json_object_array_add(array, json_object_new_string(lines->items[i]));
}

static void write_list(const struct field *field, struct json_object *object, const void *place)
{
    jsonx_set(object, field->key, schema_write_list(field->item, place));
}

static void free_text(const struct field *field, void *place)
{
    (void)field;
    free(*(char **)place);
}

static void free_acl(const struct field *field, void *place)
{
    (void)field;
    acl_unref(*(struct acl **)place);
}

static void free_lines(const struct field *field, void *place)
{
    struct text_list *lines = place;
    for (size_t i = 0; i < lines->count; i++)
        free_text(field, &lines->items[i]);
    free(lines->items);
}

static void free_list(const struct field *field, void *place)
{
    schema_deinit_list(field->item, place);
}

static const struct {
    bool (*read)(const struct field *, struct json_object *, void *, struct fault *);
    void (*write)(const struct field *, struct json_object *, const void *);
    void (*release)(const struct field *, void *);
} types[] = {
    [FIELD_BOOL] = { read_bool, write_bool, NULL },
    [FIELD_NUMBER] = { read_number, write_number, NULL },
    [FIELD_RATE] = { read_rate, write_rate, NULL },
    [FIELD_CHOICE] = { read_choice, write_choice, NULL },
    [FIELD_TIME] = { read_time, write_time, NULL },
    [FIELD_LINE] = { read_text, write_text, free_text },
    [FIELD_TEXT] = { read_text, write_text, free_text },
    [FIELD_ACL] = { read_acl, write_acl, free_acl },
    [FIELD_LINES] = { read_lines, write_lines, free_lines },
    [FIELD_TEXTS] = { read_lines, write_lines, free_lines },
    [FIELD_LIST] = { read_list, write_list, free_list },
};

static bool check_keys(const struct schema *schema, struct json_object *object, struct fault *fault)
{
    json_object_object_foreach (object, key, member) {
        (void)member;
        if (!find_field(schema, key))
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
        if (!types[field->type].read(field, object, (char *)value + field->offset, fault))
            return false;
        if (schema->keeps_choices && jsonx_get(object, field->key))
            choose(schema, field, value);
    }
    return !schema->finish || schema->finish(value, fault);
}

struct json_object *schema_write(const struct schema *schema, const void *value)
{
    struct json_object *object = json_object_new_object();
    for (const struct field *field = schema->fields; field->key; field++)
        types[field->type].write(field, object, (const char *)value + field->offset);
    return object;
}

struct json_object *schema_write_stored(const struct schema *schema, const void *value)
{
    struct json_object *object = json_object_new_object();
    for (const struct field *field = schema->fields; field->key; field++) {
        if (is_stored(schema, field, value))
            types[field->type].write(field, object, (const char *)value + field->offset);
    }
    return object;
}

struct json_object *schema_defaults(const struct schema *schema)
{
    struct json_object *object = json_object_new_object();
    char *value = mem_zalloc(schema->size);
    for (const struct field *field = schema->fields; field->key; field++) {
        struct fault none;
        if (!field->required && types[field->type].read(field, NULL, value + field->offset, &none))
            types[field->type].write(field, object, value + field->offset);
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
        if (types[field->type].release)
            types[field->type].release(field, (char *)value + field->offset);
    }
}

static bool check_unique(const struct schema *item, struct schema_list list, struct fault *fault)
{
    size_t offset = find_field(item, item->unique)->offset;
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
    if (!check_count(count, max, fault))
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
