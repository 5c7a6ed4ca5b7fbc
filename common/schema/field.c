#include "common/schema/field.h"

#include <stdlib.h>

#include "common/access/acl.h"
#include "common/access/acl_json.h"
#include "common/base/clock.h"
#include "common/base/mem.h"

enum { MAX_LINE_BYTES = 1024 };

bool field_check_line(const char *text, struct fault *fault)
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
    bool is_line = field->type == &FIELD_LINE || field->type == &FIELD_LINES;
    if (is_line && !field_check_line(text, fault))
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
    if (!(rate >= FIELD_MIN_RATE && rate <= (double)field->max))
        return fault_set(fault, FAULT_INVALID_INPUT, "%s: must be a number from %g to %llu",
                         field->key, FIELD_MIN_RATE, (unsigned long long)field->max);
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
    if (*time_ms > CLOCK_LAST_MS)
        *time_ms = CLOCK_LAST_MS;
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

bool field_check_count(size_t count, size_t max, struct fault *fault)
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
    if (!field_check_count(count, field->max, fault))
        return fault_within(fault, "%s", field->key);

    struct text_list *lines = place;
    uint64_t max_bytes = field->type == &FIELD_TEXTS ? UINT16_MAX : MAX_LINE_BYTES;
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

static void write_bool(const struct field *field, struct json_object *object, const void *place)
{
    jsonx_set_bool(object, field->key, *(const bool *)place);
}

static void write_number(const struct field *field, struct json_object *object, const void *place)
{
    uint64_t number = *(const uint64_t *)place;
    jsonx_set(object, field->key,
              number == FIELD_AUTOMATIC ? NULL : json_object_new_int64((int64_t)number));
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

static void free_text(const struct field *field, void *place)
{
    (void)field;
    free(*(char **)place);
    *(char **)place = NULL;
}

static void free_acl(const struct field *field, void *place)
{
    (void)field;
    acl_unref(*(struct acl **)place);
    *(struct acl **)place = NULL;
}

static void free_lines(const struct field *field, void *place)
{
    (void)field;
    text_list_deinit(place);
}

const struct field_type FIELD_BOOL = { JSON_TYPE(boolean), read_bool, write_bool, NULL };
const struct field_type FIELD_NUMBER = { JSON_TYPE(int), read_number, write_number, NULL };
const struct field_type FIELD_RATE = { JSON_TYPE(int) | JSON_TYPE(double), read_rate, write_rate,
                                       NULL };
const struct field_type FIELD_CHOICE = { JSON_TYPE(string), read_choice, write_choice, NULL };
const struct field_type FIELD_TIME = { JSON_TYPE(string), read_time, write_time, NULL };
const struct field_type FIELD_LINE = { JSON_TYPE(string), read_text, write_text, free_text };
const struct field_type FIELD_TEXT = { JSON_TYPE(string), read_text, write_text, free_text };
const struct field_type FIELD_ACL = { JSON_TYPE(array), read_acl, write_acl, free_acl };
const struct field_type FIELD_LINES = { JSON_TYPE(array), read_lines, write_lines, free_lines };
const struct field_type FIELD_TEXTS = { JSON_TYPE(array), read_lines, write_lines, free_lines };
