#include "common/text/jsonx.h"

#include <ctype.h>
#include <inttypes.h>
#include <json-c/json_visit.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/text/base64.h"

/* Columns count characters, as editors do. */
static void fault_at(struct fault *fault, struct bytes text, size_t offset, const char *what)
{
    size_t line = 1;
    size_t column = 1;
    for (size_t i = 0; i < offset && i < text.len; i++) {
        if (text.ptr[i] == '\n') {
            line++;
            column = 1;
        } else if ((text.ptr[i] & 0xC0) != 0x80) {
            column++;
        }
    }
    fault_format(fault, FAULT_INVALID_INPUT, "line %zu, column %zu: %s", line, column, what);
}

static bool follows_comma(struct bytes text, size_t offset)
{
    while (offset && isspace(text.ptr[offset - 1]))
        offset--;
    return offset && text.ptr[offset - 1] == ',';
}

/* Names the commonest mistakes, which json-c calls only an unexpected character. */
static const char *describe(enum json_tokener_error error, struct bytes text, size_t offset)
{
    uint8_t bad_byte = offset < text.len ? text.ptr[offset] : 0;
    if (bad_byte == '/' || bad_byte == '#')
        return "unexpected character; JSON has no comments";
    if (bad_byte == '\'' && error != json_tokener_error_parse_string)
        return "JSON has double quotes, not single ones";
    if ((bad_byte == '}' || bad_byte == ']') && follows_comma(text, offset))
        return "remove the comma before this bracket";
    bool in_string =
        error == json_tokener_error_parse_string || error == json_tokener_error_parse_utf8_string;
    if (in_string && offset && offset <= text.len && text.ptr[offset - 1] == '\\')
        return "write a backslash as \\\\";
    if (error == json_tokener_error_parse_utf8_string)
        return "the text is not UTF-8";
    if (error == json_tokener_success)
        return "expected one JSON value other than null";
    return json_tokener_error_desc(error);
}

/* json-c reads NaN and Infinity even when strict, and would write them where no browser can read.
 */
static int stop_unless_finite(struct json_object *value, int flags, struct json_object *parent,
                              const char *key, size_t *index, void *context)
{
    (void)flags, (void)parent, (void)key, (void)index, (void)context;
    return json_object_is_type(value, json_type_double) && !isfinite(json_object_get_double(value))
               ? JSON_C_VISIT_RETURN_ERROR
               : JSON_C_VISIT_RETURN_CONTINUE;
}

/* The end of the string that opens at start, past its closing quote. Sets *plain if it holds only
 * printable ASCII. */
static size_t string_end(struct bytes text, size_t start, bool *plain)
{
    bool escaped = false;
    *plain = true;
    for (size_t i = start + 1; i < text.len; i++) {
        if (text.ptr[i] == '"' && !escaped)
            return i + 1;
        escaped = text.ptr[i] == '\\' && !escaped;
        *plain = *plain && text.ptr[i] >= ' ' && text.ptr[i] < 0x80;
    }
    return text.len;
}

/* The first of those in a text that parses, from start on. strtod() reads the same words. */
static size_t find_nonfinite(struct bytes text, size_t start)
{
    for (size_t at = start, end; at < text.len; at = end) {
        bool plain;
        end = text.ptr[at] == '"' ? string_end(text, at, &plain) : at;
        while (end < text.len && !bytes_has(BYTES("\"{}[],: \t\r\n"), text.ptr[end]))
            end++;
        char *word = bytes_dup(bytes_of(text.ptr + at, end - at));
        bool finite = isfinite(strtod(word, NULL));
        free(word);
        if (!finite)
            return at;
        end += end == at;
    }
    return start;
}

struct parser {
    struct json_tokener *tokener;
    struct bytes text;
    size_t offset;
    struct json_object *value;
};

/* Parses up to end, and returns whether the tokener wants more. */
static bool feed(struct parser *parser, size_t end, int flags)
{
    const char *start = parser->text.len ? (const char *)parser->text.ptr + parser->offset : "";
    json_tokener_set_flags(parser->tokener, flags | JSON_TOKENER_VALIDATE_UTF8);
    parser->value = json_tokener_parse_ex(parser->tokener, start, (int)(end - parser->offset));
    parser->offset += json_tokener_get_parse_end(parser->tokener);
    return json_tokener_get_error(parser->tokener) == json_tokener_continue;
}

/* Whether a number ends here whose digits may not fit 64 bits. */
static bool ends_long_number(struct bytes text, size_t end)
{
    if (end < text.len && (isdigit(text.ptr[end]) || strchr(".eE", text.ptr[end])))
        return false;
    size_t start = end;
    while (start && isdigit(text.ptr[start - 1]))
        start--;
    return end - start >= strlen("9223372036854775808") && text.ptr[start] != '0';
}

/* Strict json-c 0.18 refuses an integer beyond 64 bits, where 0.16 takes the nearest one. It judges
 * at the byte after the number, so a space is put there, without the strict mode. */
static bool feed_long_number(struct parser *parser, size_t end)
{
    if (!feed(parser, end, JSON_TOKENER_STRICT))
        return false;
    json_tokener_set_flags(parser->tokener, 0);
    parser->value = json_tokener_parse_ex(parser->tokener, " ", 1);
    return json_tokener_get_error(parser->tokener) == json_tokener_continue;
}

/* Versions of json-c differ in what their strict mode takes within a string: 0.18 refuses every
 * byte above 127. Nothing else about a string depends on the mode, so the inside of one that is not
 * plain is parsed without it. Versions differ on single quotes too; parsing stops at one. */
static void feed_all(struct parser *parser)
{
    struct bytes text = parser->text;
    size_t at = parser->offset;
    while (at < text.len && text.ptr[at] != '\'') {
        bool plain = true;
        size_t end = text.ptr[at] == '"' ? string_end(text, at, &plain) : at + 1;
        if (!plain && !(feed(parser, at + 1, JSON_TOKENER_STRICT) && feed(parser, end, 0)))
            return;
        if (ends_long_number(text, end) && !feed_long_number(parser, end))
            return;
        at = end;
    }
    feed(parser, at, JSON_TOKENER_STRICT);
}

/* The one value between start and limit. A fault counts its line from the beginning of text. */
static struct json_object *parse_range(struct bytes text, size_t start, size_t limit,
                                       struct fault *fault)
{
    if (limit >= INT_MAX) {
        fault_format(fault, FAULT_TOO_LARGE, "too large to read as JSON");
        return NULL;
    }
    struct json_tokener *tokener = json_tokener_new_ex(JSONX_MAX_DEPTH);
    struct parser parser = { tokener, bytes_of(text.ptr, limit), .offset = start };
    feed_all(&parser);
    struct json_object *value = parser.value;
    size_t end = parser.offset;
    while (value && end < limit && text.ptr[end] && strchr(" \t\r\n", text.ptr[end]))
        end++;
    /* json-c learns from a NUL that the input is over. */
    if (json_tokener_get_error(tokener) == json_tokener_continue)
        value = json_tokener_parse_ex(tokener, "", 1);
    enum json_tokener_error error = json_tokener_get_error(tokener);
    json_tokener_free(tokener);

    if (!value || end != limit)
        fault_at(fault, text, end, describe(error, text, end));
    else if (json_c_visit(value, 0, stop_unless_finite, NULL) == 0)
        return value;
    else
        fault_at(fault, text, find_nonfinite(parser.text, start),
                 "a number is NaN, infinite or too large");
    json_object_put(value);
    return NULL;
}

struct json_object *jsonx_parse(struct bytes text, struct fault *fault)
{
    if (bytes_starts_with(text, BYTES("\xEF\xBB\xBF")))
        text = bytes_skip(text, 3);
    return parse_range(text, 0, text.len, fault);
}

/* Where the value that begins at start ends, if it is sound. */
static size_t value_end(struct bytes text, size_t start)
{
    size_t depth = 0;
    size_t at = start;
    while (at < text.len && (depth || !bytes_has(BYTES(",:]} \t\r\n"), text.ptr[at]))) {
        uint8_t sign = text.ptr[at];
        bool plain = true;
        depth += sign == '{' || sign == '[';
        depth -= sign == '}' || sign == ']';
        at = sign == '"' ? string_end(text, at, &plain) : at + 1;
    }
    return at;
}

bool jsonx_parse_next(struct bytes text, size_t *offset, struct json_object **value,
                      struct fault *fault)
{
    size_t start = *offset;
    *offset = value_end(text, start);
    bool is_null = bytes_equal(bytes_of(text.ptr + start, *offset - start), BYTES("null"));
    *value = is_null ? NULL : parse_range(text, start, *offset, fault);
    return is_null || *value;
}

static struct bytes print_with(struct json_object *value, int flags)
{
    size_t len = 0;
    const char *text =
        json_object_to_json_string_length(value, flags | JSON_C_TO_STRING_NOSLASHESCAPE, &len);
    return bytes_of(text, len);
}

struct bytes jsonx_print(struct json_object *value)
{
    return print_with(value, JSON_C_TO_STRING_PLAIN);
}

struct bytes jsonx_print_pretty(struct json_object *value)
{
    return print_with(value, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED);
}

struct json_object *jsonx_new_bytes(struct bytes text)
{
    if (bytes_is_text(text))
        return json_object_new_string_len(text.len ? (const char *)text.ptr : "", (int)text.len);
    char *clean = mem_alloc(text.len + 1);
    size_t len = bytes_copy_text(clean, text.len + 1, text);
    struct json_object *value = json_object_new_string_len(clean, (int)len);
    free(clean);
    return value;
}

struct json_object *jsonx_set(struct json_object *object, const char *key,
                              struct json_object *value)
{
    json_object_object_add(object, key, value);
    return value;
}

void jsonx_set_bool(struct json_object *object, const char *key, bool value)
{
    jsonx_set(object, key, json_object_new_boolean(value));
}

void jsonx_set_int(struct json_object *object, const char *key, int64_t value)
{
    jsonx_set(object, key, json_object_new_int64(value));
}

void jsonx_set_real(struct json_object *object, const char *key, double value)
{
    char text[32];
    (void)snprintf(text, sizeof text, "%.15g",
                   fabs(value) < 1e15 ? round(value * 1e3) / 1e3 : value);
    jsonx_set(object, key, isfinite(value) ? json_object_new_double_s(value, text) : NULL);
}

void jsonx_set_text(struct json_object *object, const char *key, const char *value)
{
    jsonx_set(object, key, value ? jsonx_new_bytes(bytes_str(value)) : NULL);
}

void jsonx_set_bytes(struct json_object *object, const char *key, struct bytes value)
{
    jsonx_set(object, key, jsonx_new_bytes(value));
}

void jsonx_set_time(struct json_object *object, const char *key, int64_t utc_ms)
{
    char text[CLOCK_TEXT_MAX];
    jsonx_set_text(object, key, utc_ms ? clock_format(utc_ms, text) : NULL);
}

void jsonx_set_payload(struct json_object *object, struct bytes payload)
{
    char *encoded = bytes_is_text(payload) ? NULL : base64_encode(payload);
    jsonx_set_bytes(object, "payload", encoded ? bytes_str(encoded) : payload);
    jsonx_set_text(object, "encoding", encoded ? "base64" : "text");
    free(encoded);
}

struct json_object *jsonx_copy(struct json_object *value)
{
    struct json_object *copy = NULL;
    if (value)
        json_object_deep_copy(value, &copy, NULL);
    return copy;
}

void jsonx_merge(struct json_object *target, struct json_object *patch)
{
    json_object_object_foreach (patch, key, value) {
        struct json_object *old = jsonx_get(target, key);
        if (!value)
            json_object_object_del(target, key);
        else if (!json_object_is_type(value, json_type_object))
            jsonx_set(target, key, jsonx_copy(value));
        else if (json_object_is_type(old, json_type_object))
            jsonx_merge(old, value);
        else
            jsonx_merge(jsonx_set(target, key, json_object_new_object()), value);
    }
}

/* The typed readers. */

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
