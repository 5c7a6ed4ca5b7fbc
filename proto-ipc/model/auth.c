#include "proto-ipc/model/auth.h"

#include "proto-ipc/model/auth_fields.h"
#include "proto-ipc/model/auth_http.h"
#include "proto-ipc/model/auth_jwt.h"
#include "proto-ipc/model/auth_sql.h"
#include "proto-ipc/model/model.h"

#define invalid(fault, ...) fault_set(fault, FAULT_INVALID_INPUT, __VA_ARGS__)

static bool check_member(const struct field *field, struct json_object *value, struct fault *fault)
{
    unsigned types = field->type->json_types;
    if (!value)
        return true;
    if (field->check && !field->check(json_object_get_string(value), fault))
        return fault_within(fault, "%s: ", field->key);
    if ((types >> json_object_get_type(value) & 1) && bytes_is_text(jsonx_bytes(value)))
        return true;
    const char *kind = types & JSON_TYPE(double) ? "a number" : "a whole number";
    if (!(types & JSON_TYPE(int)))
        kind = types & JSON_TYPE(string) ? "a text" : "an object";
    return invalid(fault, "%s: must be %s", field->key, kind);
}

/* Every section must have the keys and types of its table, even one that is not in use: it is
 * stored and shown, and a secret under a mistyped key would not be masked. */
static bool check_section(const struct field *field, struct json_object *object, void *place,
                          struct fault *fault)
{
    (void)place;
    struct json_object *section = NULL;
    if (!jsonx_read_object(object, field->key, &section, fault))
        return false;
    if (!section)
        return true;
    json_object_object_foreach (section, key, value) {
        const struct field *member = schema_find(field->item, key);
        if (!member)
            return invalid(fault, "%s.%s: unknown key", field->key, key);
        if (!check_member(member, value, fault))
            return fault_within(fault, "%s.", field->key);
    }
    return true;
}

static const struct field_type FIELD_SECTION = { JSON_TYPE(object), check_section, NULL, NULL };

static const char *const backend_names[] = { "builtin", "mysql", "mariadb", "jwt", "http", NULL };
static const char *const backend_sections[] = {
    [AUTH_MYSQL] = "sql",
    [AUTH_MARIADB] = "sql",
    [AUTH_JWT] = "jwt",
    [AUTH_HTTP] = "http",
};

static const struct field fields[] = {
    { AUTH_FIELD("backend", CHOICE, backend), .choices = backend_names, .required = true },
    { AUTH_FIELD("sql", SECTION, sql), .item = &auth_sql_schema },
    { AUTH_FIELD("jwt", SECTION, jwt), .item = &auth_jwt_schema },
    { AUTH_FIELD("http", SECTION, http), .item = &auth_http_schema },
    { 0 },
};

const struct schema auth_schema = { .fields = fields, .size = sizeof(struct auth_config) };

/* Forms send an empty text for a field that was left blank, so that reads as absent. */
static struct json_object *without_blanks(struct json_object *section)
{
    struct json_object *kept = json_object_new_object();
    if (!section)
        return kept;
    json_object_object_foreach (section, key, value) {
        if (!json_object_is_type(value, json_type_string) || jsonx_bytes(value).len)
            jsonx_set(kept, key, json_object_get(value));
    }
    return kept;
}

static bool read_section_in_use(struct auth_config *config, struct json_object *object,
                                struct fault *fault)
{
    const char *key = backend_sections[config->backend];
    if (!key)
        return true;
    config->section = jsonx_copy(jsonx_get(object, key));
    struct json_object *section = without_blanks(config->section);
    bool ok = schema_read(schema_find(&auth_schema, key)->item, section, config, fault);
    json_object_put(section);
    return ok || fault_within(fault, "%s.", key);
}

static void config_deinit(void *model)
{
    struct auth_config *config = model;
    for (const struct field *field = fields; field->key; field++) {
        if (field->item)
            schema_deinit(field->item, config);
    }
    json_object_put(config->section);
}

const struct auth_config *auth_config_from_json(struct json_object *object, struct fault *fault)
{
    struct auth_config *config = model_new(sizeof *config, config_deinit);
    config->timeout_ms = AUTH_DEFAULT_TIMEOUT_S * 1000;
    if (!object || (jsonx_expect(object, json_type_object, "mqttAuth", fault) &&
                    schema_read(&auth_schema, object, config, fault) &&
                    read_section_in_use(config, object, fault)))
        return config;
    model_unref(config);
    return NULL;
}

struct json_object *auth_timing_defaults(void)
{
    struct json_object *defaults = json_object_new_object();
    jsonx_set_int(defaults, "timeoutSeconds", AUTH_DEFAULT_TIMEOUT_S);
    jsonx_set_int(defaults, "cacheSeconds", 0);
    return defaults;
}

bool auth_config_equal(const struct auth_config *a, const struct auth_config *b)
{
    return a->backend == b->backend && json_object_equal(a->section, b->section);
}

const char *auth_backend_name(enum auth_backend backend)
{
    return backend_names[backend];
}
