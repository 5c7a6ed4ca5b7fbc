/* A rule that an outside source has narrowed shows that in further keys: qos,
 * retain and exact. */
#include "common/access/acl_json.h"

#include <stdlib.h>

#include "common/access/acl_compiled.h"
#include "common/access/placeholder.h"
#include "common/base/mem.h"
#include "common/text/jsonx.h"

/* The index is the access, less one. */
static const char *const access_names[] = { "read", "write", "readwrite", NULL };

typedef bool rule_reader_fn(struct json_object *object, struct acl_rule *out, struct fault *fault);

static bool read_plain_keys(struct json_object *object, struct acl_rule *out, struct fault *fault)
{
    const char *filter = NULL;
    int access = 0;
    *out = (struct acl_rule){ .qos_set = ACL_ANY_QOS, .retain_set = ACL_ANY_RETAIN };
    if (!jsonx_require(object, "filter", fault) || !jsonx_require(object, "access", fault) ||
        !jsonx_require(object, "allow", fault) ||
        !jsonx_read_text(object, "filter", &filter, fault) ||
        !jsonx_read_enum(object, "access", access_names, &access, fault) ||
        !jsonx_read_bool(object, "allow", &out->allow, fault))
        return false;
    out->filter = bytes_str(filter);
    out->access = (uint8_t)(access + 1);
    return true;
}

bool acl_rule_from_json(struct json_object *object, struct acl_rule *out, struct fault *fault)
{
    static const char *const keys[] = { "filter", "access", "allow", NULL };
    return jsonx_check_keys(object, keys, fault) && read_plain_keys(object, out, fault);
}

static bool read_narrowed_rule(struct json_object *object, struct acl_rule *out,
                               struct fault *fault)
{
    struct json_object *levels = NULL;
    if (!read_plain_keys(object, out, fault) || !jsonx_read_array(object, "qos", &levels, fault))
        return false;
    if (levels) {
        out->qos_set = 0;
        for (size_t i = 0; i < json_object_array_length(levels); i++)
            out->qos_set |= 1U << (json_object_get_int(json_object_array_get_idx(levels, i)) & 3);
    }
    struct json_object *retain = jsonx_get(object, "retain");
    if (retain)
        out->retain_set = json_object_get_boolean(retain) ? 2 : 1;
    return jsonx_read_bool(object, "exact", &out->exact, fault);
}

static bool read_list(struct json_object *array, rule_reader_fn *read_rule, struct acl **out,
                      struct fault *fault)
{
    if (array && !jsonx_expect(array, json_type_array, "", fault))
        return false;
    size_t count = array ? json_object_array_length(array) : 0;
    struct acl_rule *rules = mem_alloc((count + 1) * sizeof *rules);
    bool valid = true;
    for (size_t i = 0; valid && i < count; i++) {
        struct json_object *object = json_object_array_get_idx(array, i);
        if (!json_object_is_type(object, json_type_object))
            valid = fault_set(fault, FAULT_INVALID_INPUT, "[%zu]: must be an object", i);
        else if (!read_rule(object, &rules[i], fault))
            valid = fault_within(fault, "[%zu].", i);
    }
    valid = valid && acl_new(rules, count, out, fault);
    free(rules);
    return valid;
}

bool acl_from_json(struct json_object *rules, struct acl **out, struct fault *fault)
{
    return read_list(rules, acl_rule_from_json, out, fault);
}

struct json_object *acl_rule_to_json(const struct acl *acl, size_t index)
{
    const struct acl_rule *rule = &acl->entries[index].rule;
    struct json_object *object = json_object_new_object();
    jsonx_set_bytes(object, "filter", rule->filter);
    jsonx_set_text(object, "access", access_names[rule->access - 1]);
    jsonx_set_bool(object, "allow", rule->allow);
    if (rule->qos_set != ACL_ANY_QOS) {
        struct json_object *levels = jsonx_set(object, "qos", json_object_new_array());
        for (int qos = 0; qos <= 2; qos++) {
            if (rule->qos_set >> qos & 1)
                json_object_array_add(levels, json_object_new_int(qos));
        }
    }
    if (rule->retain_set != ACL_ANY_RETAIN)
        jsonx_set_bool(object, "retain", rule->retain_set == 2);
    if (rule->exact)
        jsonx_set_bool(object, "exact", true);
    return object;
}

struct json_object *acl_to_json(const struct acl *acl)
{
    struct json_object *array = json_object_new_array();
    for (size_t i = 0; acl && i < acl->count; i++)
        json_object_array_add(array, acl_rule_to_json(acl, i));
    return array;
}

bool acl_from_narrowed_json(struct json_object *rules, struct acl **out, struct fault *fault)
{
    return read_list(rules, read_narrowed_rule, out, fault);
}

void acl_escape_attributes(struct json_object *rules)
{
    bool is_array = json_object_is_type(rules, json_type_array);
    for (size_t i = 0; is_array && i < json_object_array_length(rules); i++) {
        struct json_object *rule = json_object_array_get_idx(rules, i);
        char *escaped = placeholder_escape_attributes(jsonx_bytes(jsonx_get(rule, "filter")));
        if (escaped && !jsonx_get(rule, "exact"))
            jsonx_set_text(rule, "filter", escaped);
        free(escaped);
    }
}
