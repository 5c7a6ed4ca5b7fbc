#include "adminsrv/ctl/rest/assignments.h"

#include <stdlib.h>

#include "adminsrv/ctl/base/input.h"
#include "adminsrv/ctl/rest/request.h"
#include "common/base/buf.h"

/* Follows references within the API's description. */
static struct json_object *resolve(struct json_object *api, struct json_object *schema)
{
    while (ctl_text(schema, "$ref")[0] == '#') {
        if (json_pointer_get(api, ctl_text(schema, "$ref") + 1, &schema) != 0)
            return NULL;
    }
    return schema;
}

/* A key that the schema lacks counts as text, and the server names it. */
static bool takes_text(struct json_object *schema)
{
    struct json_object *choices = jsonx_get(schema, "enum");
    if (ctl_length(choices))
        return json_object_is_type(json_object_array_get_idx(choices, 0), json_type_string);
    return !jsonx_get(schema, "type") || strstr(ctl_text(schema, "type"), "string");
}

static bool assign_value(struct ctl_call *call, struct json_object *object, const char *key,
                         const char *value, bool is_text)
{
    if (strcmp(value, "@-") == 0)
        return ctl_read_secret(call, object, key, false);
    struct buf text = { 0 };
    bool ok = true;
    if (value[0] == '@' && value[1] != '@')
        ok = ctl_read_file(call, value + 1, &text);
    else
        buf_append(&text, bytes_str(value + (value[0] == '@')));
    if (ok && is_text) {
        ok = ctl_set_input(call, object, key, buf_bytes(&text));
    } else if (ok) {
        ok = jsonx_set(object, key, jsonx_parse(buf_bytes(&text), &call->fault)) ||
             ctl_misuse(call, "%s: takes a JSON value, such as 100, true or [\"a\"]", key);
    }
    buf_deinit(&text);
    return ok;
}

static bool assign(struct ctl_call *call, struct json_object *api, struct json_object *schema,
                   struct json_object *object, const char *assignment)
{
    size_t len = strcspn(assignment, ".=");
    if (!len || !strchr(assignment, '='))
        return ctl_misuse(call, "expected KEY=VALUE, not %s", assignment);
    char *key = bytes_dup(bytes_of(assignment, len));
    schema = resolve(api, jsonx_get(jsonx_get(schema, "properties"), key));
    bool ok;
    if (assignment[len] == '=') {
        ok = assign_value(call, object, key, assignment + len + 1, takes_text(schema));
    } else {
        struct json_object *inner = jsonx_get(object, key);
        if (!json_object_is_type(inner, json_type_object))
            inner = jsonx_set(object, key, json_object_new_object());
        ok = assign(call, api, schema, inner, assignment + len + 1);
    }
    free(key);
    return ok;
}

static bool merge_file(struct ctl_call *call, const char *path, struct json_object *target)
{
    struct json_object *values = ctl_read_json(call, path);
    bool ok = values && jsonx_expect(values, json_type_object, path, &call->fault);
    if (ok)
        jsonx_merge(target, values);
    json_object_put(values);
    return ok;
}

bool ctl_read_assignments(struct ctl_call *call, size_t first, const char *schema,
                          struct json_object *target)
{
    if (ctl_given(call, "file") && !merge_file(call, ctl_text(call->options, "file"), target))
        return false;
    struct json_object *api = NULL;
    bool ok = first >= call->operand_count || ctl_request(call, "GET", "openapi.json", NULL, &api);
    struct json_object *root =
        jsonx_get(jsonx_get(jsonx_get(api, "components"), "schemas"), schema);
    for (size_t i = first; ok && i < call->operand_count; i++)
        ok = assign(call, api, root, target, call->operands[i]);
    json_object_put(api);
    return ok;
}

bool ctl_require_assignments(struct ctl_call *call, size_t first)
{
    return call->operand_count > first || ctl_given(call, "file") ||
           ctl_misuse(call, "nothing to set: give KEY=VALUE or --file");
}
