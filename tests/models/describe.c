/* Prints the schema tables as JSON Schema, for generate.py. */
#include <stdio.h>

#include "common/base/mem.h"
#include "common/config/config_keys.h"
#include "proto-ipc/model/access/group.h"
#include "proto-ipc/model/auth/auth.h"
#include "proto-ipc/model/bridge.h"
#include "proto-ipc/model/mail.h"
#include "proto-ipc/model/rules.h"
#include "proto-ipc/model/settings.h"
#include "proto-ipc/model/sink.h"

/* The models that the API shows as they are, with their names in openapi.json. */
static const struct model {
    const char *name;
    const struct schema *schema;
} models[] = {
    { "BrokerSettings", &broker_settings_schema },
    { "Smtp", &smtp_schema },
    { "Alerts", &alerts_schema },
    { "MqttAuth", &auth_schema },
    { "RewriteRule", &rewrite_rule_schema },
    { "AutoSubscribeRule", &autosubscribe_rule_schema },
    { "LimitRule", &limit_rule_schema },
    { "HistoryRule", &history_rule_schema },
    { "BridgeRule", &bridge_rule_schema },
    { "Bridge", &bridge_schema },
    { "Sink", &sink_schema },
    { "Group", &group_schema },
};

static struct json_object *describe_object(const struct schema *schema);

static struct json_object *reference(const char *name)
{
    char target[128];
    (void)snprintf(target, sizeof target, "#/components/schemas/%s", name);
    struct json_object *out = json_object_new_object();
    jsonx_set_text(out, "$ref", target);
    return out;
}

static void describe_choices(struct json_object *out, const char *const *choices)
{
    struct json_object *list = jsonx_set(out, "enum", json_object_new_array());
    for (; *choices; choices++)
        json_object_array_add(list, json_object_new_string(*choices));
}

static struct json_object *describe_item(const struct field *field)
{
    if (field->type == &FIELD_ACL)
        return reference("AclRule");
    for (size_t i = 0; i < ARRAY_LEN(models); i++) {
        if (models[i].schema == field->item)
            return reference(models[i].name);
    }
    if (field->item)
        return describe_object(field->item);
    struct json_object *out = json_object_new_object();
    if (field->choices)
        describe_choices(out, field->choices);
    else
        jsonx_set_text(out, "type", "string");
    return out;
}

static void describe_type(struct json_object *out, unsigned types)
{
    static const char *const names[] = {
        [json_type_boolean] = "boolean", [json_type_double] = "number",
        [json_type_int] = "integer",     [json_type_object] = "object",
        [json_type_array] = "array",     [json_type_string] = "string",
    };
    if (types & JSON_TYPE(double))
        types &= ~JSON_TYPE(int);
    struct json_object *list = json_object_new_array();
    for (size_t type = json_type_string; type > json_type_null; type--) {
        if (types >> type & 1)
            json_object_array_add(list, json_object_new_string(names[type]));
    }
    if (types & JSON_TYPE(null))
        json_object_array_add(list, json_object_new_string("null"));
    bool is_one = json_object_array_length(list) == 1;
    jsonx_set(out, "type", json_object_get(is_one ? json_object_array_get_idx(list, 0) : list));
    json_object_put(list);
}

static struct json_object *describe_field(const struct field *field)
{
    static const char *const units[] = { [UNIT_BYTES] = "bytes", [UNIT_SECONDS] = "seconds" };
    bool is_array = field->type->json_types == JSON_TYPE(array);
    if (field->item && !is_array)
        return describe_object(field->item);

    struct json_object *out = json_object_new_object();
    if (field->choices && !is_array)
        describe_choices(out, field->choices);
    else if (field->type == &FIELD_NUMBER && field->initial == FIELD_AUTOMATIC)
        describe_type(out, JSON_TYPE(int) | JSON_TYPE(null));
    else
        describe_type(out, field->type->json_types & ~JSON_TYPE(null));
    if (is_array)
        jsonx_set(out, "items", describe_item(field));
    if (field->type == &FIELD_NUMBER)
        jsonx_set_int(out, "minimum", (int64_t)field->min);
    if (field->type == &FIELD_RATE)
        jsonx_set_real(out, "minimum", FIELD_MIN_RATE);
    if (field->type == &FIELD_NUMBER || field->type == &FIELD_RATE)
        jsonx_set_int(out, "maximum", (int64_t)field->max);
    if (field->group)
        jsonx_set_text(out, "x-group", field->group);
    if (field->unit != UNIT_NONE)
        jsonx_set_text(out, "x-unit", units[field->unit]);
    return out;
}

static struct json_object *describe_object(const struct schema *schema)
{
    struct json_object *out = json_object_new_object();
    jsonx_set_text(out, "type", "object");
    jsonx_set_bool(out, "additionalProperties", false);
    struct json_object *properties = jsonx_set(out, "properties", json_object_new_object());
    struct json_object *defaults = schema_defaults(schema);
    for (const struct field *field = schema->fields; field->key; field++) {
        struct json_object *property = jsonx_set(properties, field->key, describe_field(field));
        if (jsonx_get(defaults, field->key))
            jsonx_set(property, "default", json_object_get(jsonx_get(defaults, field->key)));
        if (field->required || field->type == &FIELD_RATE) /* a rate has no default */
            jsonx_set_bool(property, "x-required", true);
    }
    json_object_put(defaults);
    return out;
}

int main(void)
{
    struct json_object *all = json_object_new_object();
    for (size_t i = 0; i < ARRAY_LEN(models); i++)
        jsonx_set(all, models[i].name, describe_object(models[i].schema));
    jsonx_set(all, "config.json", describe_object(&config_schema));
    puts((const char *)jsonx_print(all).ptr);
    json_object_put(all);
    return 0;
}
