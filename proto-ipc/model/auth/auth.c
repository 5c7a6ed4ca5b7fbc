#include "proto-ipc/model/auth/auth.h"

#include "proto-ipc/model/auth/auth_fields.h"
#include "proto-ipc/model/auth/auth_http.h"
#include "proto-ipc/model/auth/auth_jwt.h"
#include "proto-ipc/model/auth/auth_sql.h"
#include "proto-ipc/model/base/model.h"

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

#define SOURCE_NAMES "builtin", "mysql", "mariadb", "postgres", "jwt", "http"
static const char *const source_names[] = { SOURCE_NAMES, NULL };
static const char *const backend_names[] = { SOURCE_NAMES, "chain", NULL };
static const char *const backend_sections[] = {
    [AUTH_BUILTIN] = "",     [AUTH_MYSQL] = "sql", [AUTH_MARIADB] = "sql",
    [AUTH_POSTGRES] = "sql", [AUTH_JWT] = "jwt",   [AUTH_HTTP] = "http",
};

static bool add_to_chain(struct auth_chain *chain, struct bytes name, struct fault *fault)
{
    enum auth_backend backend = AUTH_BUILTIN;
    while (source_names[backend] && !bytes_equal(name, bytes_str(source_names[backend])))
        backend++;
    if (!source_names[backend])
        return invalid(fault, "must be builtin, mysql, mariadb, postgres, jwt or http");
    for (size_t i = 0; i < chain->count; i++) {
        if (chain->backends[i] == backend)
            return invalid(fault, "%s is listed twice", source_names[backend]);
        if (strcmp(backend_sections[chain->backends[i]], backend_sections[backend]) == 0)
            return invalid(fault, "only one database can be used, as there is one sql section");
    }
    chain->backends[chain->count++] = backend;
    return true;
}

static bool read_chain(const struct field *field, struct json_object *object, void *place,
                       struct fault *fault)
{
    struct json_object *names = NULL;
    if (!jsonx_read_array(object, field->key, &names, fault))
        return false;
    for (size_t i = 0; names && i < json_object_array_length(names); i++) {
        if (!add_to_chain(place, jsonx_bytes(json_object_array_get_idx(names, i)), fault))
            return fault_within(fault, "%s[%zu]: ", field->key, i);
    }
    return true;
}

static const struct field_type FIELD_CHAIN = { JSON_TYPE(array), read_chain, NULL, NULL };

static const struct field fields[] = {
    { AUTH_FIELD("backend", CHOICE, backend), .choices = backend_names, .required = true },
    { AUTH_FIELD("chain", CHAIN, chain), .choices = source_names },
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
    if (!*key)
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
    for (size_t i = 0; i < config->chain.count; i++)
        model_unref(config->chain.sources[i]);
    json_object_put(config->section);
}

static struct auth_config *config_new(enum auth_backend backend)
{
    struct auth_config *config = model_new(sizeof *config, config_deinit);
    config->backend = backend;
    config->timeout_ms = AUTH_DEFAULT_TIMEOUT_S * 1000;
    return config;
}

static bool read_sources(struct auth_config *config, struct json_object *object,
                         struct fault *fault)
{
    if (config->backend != AUTH_CHAIN)
        return read_section_in_use(config, object, fault);
    for (size_t i = 0; i < config->chain.count; i++) {
        struct auth_config *source = config_new(config->chain.backends[i]);
        config->chain.sources[i] = source;
        if (!read_section_in_use(source, object, fault))
            return false;
    }
    return config->chain.count || invalid(fault, "chain: must list at least one source");
}

const struct auth_config *auth_config_from_json(struct json_object *object, struct fault *fault)
{
    struct auth_config *config = config_new(AUTH_BUILTIN);
    if (!object ||
        (jsonx_expect(object, json_type_object, "mqttAuth", fault) &&
         schema_read(&auth_schema, object, config, fault) && read_sources(config, object, fault)))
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

const struct auth_config *auth_config_source(const struct auth_config *config, size_t index)
{
    if (config->backend != AUTH_CHAIN)
        return index ? NULL : config;
    return index < config->chain.count ? config->chain.sources[index] : NULL;
}

bool auth_config_uses(const struct auth_config *config, enum auth_backend backend)
{
    const struct auth_config *source = NULL;
    for (size_t i = 0; (source = auth_config_source(config, i)) && source->backend != backend;)
        i++;
    return source != NULL;
}

bool auth_config_equal(const struct auth_config *a, const struct auth_config *b)
{
    for (size_t i = 0;; i++) {
        const struct auth_config *first = auth_config_source(a, i);
        const struct auth_config *second = auth_config_source(b, i);
        if (!first || !second)
            return first == second;
        if (first->backend != second->backend ||
            !json_object_equal(first->section, second->section))
            return false;
    }
}

const char *auth_backend_name(enum auth_backend backend)
{
    return backend_names[backend];
}
