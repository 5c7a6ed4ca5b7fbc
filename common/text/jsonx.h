/* What json-c leaves to its caller: strict parsing, and readers whose faults name the field. (The
 * prefix keeps clear of the json_* symbols of json-c and jansson.) Values follow json-c's rules:
 * the caller owns what is returned and releases it with json_object_put(). */
#pragma once

#include <json-c/json.h>

#include "common/base/buf.h"
#include "common/base/fault.h"

enum { JSONX_MAX_DEPTH = 32 };

/* One JSON value in UTF-8, after an optional BOM. NULL on failure, with "line L, column C: ..."
 * in the fault; a bare null is a failure too. */
struct json_object *jsonx_parse(struct bytes text, struct fault *fault);
/* The same for the one value that begins at *offset of a longer text, and *offset moves past it.
 * *value is NULL for null. */
bool jsonx_parse_next(struct bytes text, size_t *offset, struct json_object **value,
                      struct fault *fault);
/* The text of value, on one line or indented. NUL-terminated; valid until value is changed,
 * printed again or released. */
struct bytes jsonx_print(struct json_object *value);
struct bytes jsonx_print_pretty(struct json_object *value);

/* Reading a member. One that is absent or null leaves *out alone and succeeds, so *out holds the
 * default beforehand. A fault reads "key: what is wrong"; say where the object stands with
 * fault_within(fault, "acl[%zu].", i). A NULL object has no members. Results are borrowed. */

/* NULL if absent or null. */
struct json_object *jsonx_get(struct json_object *object, const char *key);
bool jsonx_require(struct json_object *object, const char *key, struct fault *fault);
bool jsonx_read_bool(struct json_object *object, const char *key, bool *out, struct fault *fault);
/* A whole number from min to max, where max is at most INT64_MAX. */
bool jsonx_read_uint(struct json_object *object, const char *key, uint64_t min, uint64_t max,
                     uint64_t *out, struct fault *fault);
/* A string that is text as bytes_is_text() has it, so without NUL. */
bool jsonx_read_text(struct json_object *object, const char *key, const char **out,
                     struct fault *fault);
/* Any string. */
bool jsonx_read_bytes(struct json_object *object, const char *key, struct bytes *out,
                      struct fault *fault);
/* The index of the string among names, which ends with NULL. */
bool jsonx_read_enum(struct json_object *object, const char *key, const char *const names[],
                     int *out, struct fault *fault);
/* RFC 3339, as milliseconds since 1970. */
bool jsonx_read_time(struct json_object *object, const char *key, int64_t *out_ms,
                     struct fault *fault);
bool jsonx_read_object(struct json_object *object, const char *key, struct json_object **out,
                       struct fault *fault);
bool jsonx_read_array(struct json_object *object, const char *key, struct json_object **out,
                      struct fault *fault);
/* Appends the bytes that "payload" and "encoding" (text, the default, or base64) stand for. */
bool jsonx_read_payload(struct json_object *object, struct buf *out, struct fault *fault);

/* For a value with no key, such as a body or an array's element: "name: must be an object". */
bool jsonx_expect(struct json_object *value, enum json_type type, const char *name,
                  struct fault *fault);
/* Fails with "key: unknown key" for the first key not among known, which ends with NULL. */
bool jsonx_check_keys(struct json_object *object, const char *const known[], struct fault *fault);
/* A string's bytes; empty for any other value. */
struct bytes jsonx_bytes(struct json_object *value);

/* Building. A byte that is not UTF-8 becomes '?', so the result is always valid JSON. */
struct json_object *jsonx_new_bytes(struct bytes text);
/* Takes value; NULL sets null. Returns value. */
struct json_object *jsonx_set(struct json_object *object, const char *key,
                              struct json_object *value);
void jsonx_set_bool(struct json_object *object, const char *key, bool value);
void jsonx_set_int(struct json_object *object, const char *key, int64_t value);
/* Printed with at most three decimals; a value that is not finite sets null. */
void jsonx_set_real(struct json_object *object, const char *key, double value);
/* NULL sets null. */
void jsonx_set_text(struct json_object *object, const char *key, const char *value);
void jsonx_set_bytes(struct json_object *object, const char *key, struct bytes value);
/* RFC 3339; 0 sets null. */
void jsonx_set_time(struct json_object *object, const char *key, int64_t utc_ms);
/* Sets "payload" and "encoding": text where the bytes are text, otherwise base64. */
void jsonx_set_payload(struct json_object *object, struct bytes payload);

/* A deep copy; NULL for NULL. */
struct json_object *jsonx_copy(struct json_object *value);
/* RFC 7396 on two objects: objects merge, null removes, all else replaces. Copies from patch. */
void jsonx_merge(struct json_object *target, struct json_object *patch);
