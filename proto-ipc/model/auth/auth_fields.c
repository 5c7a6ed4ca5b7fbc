#include "proto-ipc/model/auth/auth_fields.h"

#include <stdlib.h>

#include "common/base/mem.h"

enum { MAX_TIMEOUT_S = 30, MAX_PAIRS = 64 };

#define invalid(fault, ...) fault_set(fault, FAULT_INVALID_INPUT, __VA_ARGS__)

static bool read_string(const struct field *field, struct json_object *object, void *place,
                        struct fault *fault)
{
    const char *text = NULL;
    bool ok = jsonx_read_text(object, field->key, &text, fault);
    *(char **)place = text ? mem_strdup(text) : NULL;
    return ok;
}

static void free_string(const struct field *field, void *place)
{
    FIELD_TEXT.release(field, place);
}

static bool read_name(const struct field *field, struct json_object *object, void *place,
                      struct fault *fault)
{
    int index = 0;
    bool ok = FIELD_CHOICE.read(field, object, &index, fault);
    *(const char **)place = field->choices[index];
    return ok;
}

static void write_name(const struct field *field, struct json_object *object, const void *place)
{
    jsonx_set_text(object, field->key, *(const char *const *)place);
}

static bool read_pairs(const struct field *field, struct json_object *object, void *place,
                       struct fault *fault)
{
    struct auth_pairs *pairs = place;
    struct json_object *given = NULL;
    if (!jsonx_read_object(object, field->key, &given, fault))
        return false;
    if (!given)
        return true;
    if (json_object_object_length(given) > MAX_PAIRS)
        return invalid(fault, "%s: has more than %d entries", field->key, MAX_PAIRS);
    pairs->items = mem_alloc(MAX_PAIRS * sizeof *pairs->items);
    json_object_object_foreach (given, name, value) {
        if (!value || json_object_is_type(value, json_type_object) ||
            json_object_is_type(value, json_type_array) || !bytes_is_text(jsonx_bytes(value)))
            return invalid(fault, "%s.%s: must be a text, a number or a boolean", field->key, name);
        pairs->items[pairs->count++] =
            (struct auth_pair){ mem_strdup(name), mem_strdup(json_object_get_string(value)) };
    }
    return true;
}

static void free_pairs(const struct field *field, void *place)
{
    (void)field;
    struct auth_pairs *pairs = place;
    for (size_t i = 0; i < pairs->count; i++) {
        free(pairs->items[i].name);
        free(pairs->items[i].value);
    }
    free(pairs->items);
    *pairs = (struct auth_pairs){ 0 };
}

/* 0 stands for the default. */
static bool read_timeout(const struct field *field, struct json_object *object, void *place,
                         struct fault *fault)
{
    double seconds = json_object_get_double(jsonx_get(object, field->key));
    if (seconds == 0)
        seconds = AUTH_DEFAULT_TIMEOUT_S;
    if (!(seconds >= 0.1 && seconds <= MAX_TIMEOUT_S))
        return invalid(fault, "%s: must be from 0.1 to %d", field->key, MAX_TIMEOUT_S);
    *(uint32_t *)place = (uint32_t)(seconds * 1000);
    return true;
}

static void write_timeout(const struct field *field, struct json_object *object, const void *place)
{
    jsonx_set_real(object, field->key, *(const uint32_t *)place / 1000.0);
}

const struct field_type FIELD_STRING = { JSON_TYPE(string), read_string, NULL, free_string };
const struct field_type FIELD_NAME = { JSON_TYPE(string), read_name, write_name, NULL };
const struct field_type FIELD_PAIRS = { JSON_TYPE(object), read_pairs, NULL, free_pairs };
const struct field_type FIELD_TIMEOUT = { JSON_TYPE(int) | JSON_TYPE(double), read_timeout,
                                          write_timeout, NULL };
