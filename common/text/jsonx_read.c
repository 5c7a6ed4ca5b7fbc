/* The typed readers of jsonx.h. */
#include "common/text/jsonx.h"

#include <inttypes.h>
#include <math.h>

#include "common/base/clock.h"
#include "common/text/base64.h"

struct json_object *jsonx_get(struct json_object *object, const char *key)
{
    struct json_object *value = NULL;
    json_object_object_get_ex(object, key, &value);
    return value;
}

struct bytes jsonx_bytes(struct json_object *value)
{
    if (!json_object_is_type(value, json_type_string))
        return BYTES("");
    return bytes_of(json_object_get_string(value), (size_t)json_object_get_string_len(value));
}

bool jsonx_expect(struct json_object *value, enum json_type type, const char *name,
                  struct fault *fault)
{
    static const char *const kinds[] = {
        [json_type_null] = "null",        [json_type_boolean] = "true or false",
        [json_type_double] = "a number",  [json_type_int] = "a whole number",
        [json_type_object] = "an object", [json_type_array] = "an array",
        [json_type_string] = "a string",
    };
    return json_object_is_type(value, type) ||
           fault_set(fault, FAULT_INVALID_INPUT, "%s: must be %s", name, kinds[type]);
}

bool jsonx_require(struct json_object *object, const char *key, struct fault *fault)
{
    return jsonx_get(object, key) || fault_set(fault, FAULT_INVALID_INPUT, "%s: is required", key);
}

static bool read_typed(struct json_object *object, const char *key, enum json_type type,
                       struct json_object **out, struct fault *fault)
{
    struct json_object *value = jsonx_get(object, key);
    if (!value)
        return true;
    if (!jsonx_expect(value, type, key, fault))
        return false;
    *out = value;
    return true;
}

bool jsonx_read_object(struct json_object *object, const char *key, struct json_object **out,
                       struct fault *fault)
{
    return read_typed(object, key, json_type_object, out, fault);
}

bool jsonx_read_array(struct json_object *object, const char *key, struct json_object **out,
                      struct fault *fault)
{
    return read_typed(object, key, json_type_array, out, fault);
}

bool jsonx_read_bool(struct json_object *object, const char *key, bool *out, struct fault *fault)
{
    struct json_object *value = NULL;
    bool ok = read_typed(object, key, json_type_boolean, &value, fault);
    if (value)
        *out = json_object_get_boolean(value);
    return ok;
}

/* Some languages write every number as a real, so 1e6 and 30.0 count. */
static bool is_natural(struct json_object *value)
{
    double number = json_object_get_double(value);
    if (json_object_is_type(value, json_type_int))
        return number >= 0;
    return json_object_is_type(value, json_type_double) && number >= 0 && number < 0x1p53 &&
           number == floor(number);
}

bool jsonx_read_uint(struct json_object *object, const char *key, uint64_t min, uint64_t max,
                     uint64_t *out, struct fault *fault)
{
    struct json_object *value = jsonx_get(object, key);
    if (!value)
        return true;
    if (!is_natural(value) || json_object_get_uint64(value) < min ||
        json_object_get_uint64(value) > max) {
        return fault_set(fault, FAULT_INVALID_INPUT,
                         "%s: must be a whole number from %" PRIu64 " to %" PRIu64, key, min, max);
    }
    *out = json_object_get_uint64(value);
    return true;
}

bool jsonx_read_bytes(struct json_object *object, const char *key, struct bytes *out,
                      struct fault *fault)
{
    struct json_object *value = NULL;
    bool ok = read_typed(object, key, json_type_string, &value, fault);
    if (value)
        *out = jsonx_bytes(value);
    return ok;
}

bool jsonx_read_text(struct json_object *object, const char *key, const char **out,
                     struct fault *fault)
{
    struct bytes text = { 0 };
    if (!jsonx_read_bytes(object, key, &text, fault))
        return false;
    if (!bytes_is_text(text))
        return fault_set(fault, FAULT_INVALID_INPUT, "%s: must be UTF-8 text without NUL", key);
    if (text.ptr)
        *out = (const char *)text.ptr;
    return true;
}

static int index_of(const char *const names[], struct bytes name)
{
    for (int i = 0; names[i]; i++) {
        if (bytes_equal(bytes_str(names[i]), name))
            return i;
    }
    return -1;
}

bool jsonx_read_enum(struct json_object *object, const char *key, const char *const names[],
                     int *out, struct fault *fault)
{
    struct json_object *value = jsonx_get(object, key);
    if (!value)
        return true;
    int index = index_of(names, jsonx_bytes(value));
    if (index >= 0 && json_object_is_type(value, json_type_string)) {
        *out = index;
        return true;
    }
    struct buf choices = { 0 };
    for (size_t i = 0; names[i]; i++)
        buf_printf(&choices, "%s%s", i == 0 ? "" : names[i + 1] ? ", " : " or ", names[i]);
    fault_format(fault, FAULT_INVALID_INPUT, "%s: must be %.*s", key, BYTES_ARG(choices));
    buf_deinit(&choices);
    return false;
}

bool jsonx_read_time(struct json_object *object, const char *key, int64_t *out_ms,
                     struct fault *fault)
{
    const char *text = NULL;
    if (jsonx_read_text(object, key, &text, fault) && (!text || clock_parse(text, out_ms)))
        return true;
    return fault_set(fault, FAULT_INVALID_INPUT,
                     "%s: must be an RFC 3339 time, such as 2030-01-31T12:00:00Z", key);
}

bool jsonx_read_payload(struct json_object *object, struct buf *out, struct fault *fault)
{
    enum { TEXT, BASE64 };
    static const char *const encodings[] = { [TEXT] = "text", [BASE64] = "base64", NULL };
    struct bytes payload = { 0 };
    int encoding = TEXT;
    if (!jsonx_read_bytes(object, "payload", &payload, fault) ||
        !jsonx_read_enum(object, "encoding", encodings, &encoding, fault))
        return false;
    if (encoding == TEXT)
        buf_append(out, payload);
    else if (!base64_decode(payload, out))
        return fault_set(fault, FAULT_INVALID_INPUT, "payload: is not base64");
    return true;
}

bool jsonx_check_keys(struct json_object *object, const char *const known[], struct fault *fault)
{
    if (!json_object_is_type(object, json_type_object))
        return true;
    json_object_object_foreach (object, key, value) {
        (void)value;
        if (index_of(known, bytes_str(key)) < 0)
            return fault_set(fault, FAULT_INVALID_INPUT, "%.200s: unknown key", key);
    }
    return true;
}
