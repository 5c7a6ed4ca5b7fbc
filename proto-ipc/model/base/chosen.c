#include "proto-ipc/model/base/chosen.h"

struct json_object *chosen_with_defaults(const struct schema *schema, struct json_object *stored)
{
    struct json_object *defaults = schema_defaults(schema);
    struct json_object *whole = json_object_new_object();
    for (const struct field *field = schema->fields; field->key; field++) {
        struct json_object *value = jsonx_get(stored, field->key);
        if (value || json_object_object_get_ex(defaults, field->key, &value))
            jsonx_set(whole, field->key, jsonx_copy(value));
    }
    json_object_put(defaults);
    return whole;
}

/* Of those that every reply has: a section that does not apply has no default, and is left out. */
static bool names_every_field(const struct schema *schema, struct json_object *defaults,
                              struct json_object *patch)
{
    for (const struct field *field = schema->fields; field->key; field++) {
        bool shown = field->required || json_object_object_get_ex(defaults, field->key, NULL);
        if (shown && !json_object_object_get_ex(patch, field->key, NULL))
            return false;
    }
    return true;
}

void chosen_drop_echoed_defaults(const struct schema *schema, struct json_object *stored,
                                 struct json_object *patch)
{
    struct json_object *defaults = schema_defaults(schema);
    bool echoed = names_every_field(schema, defaults, patch);
    json_object_object_foreach (defaults, key, value) {
        if (echoed && !jsonx_get(stored, key) && json_object_equal(value, jsonx_get(patch, key)))
            json_object_object_del(patch, key);
    }
    json_object_put(defaults);
}
