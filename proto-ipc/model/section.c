#include "proto-ipc/model/section.h"

#include <stdlib.h>

#include "proto-ipc/model/access/admin.h"
#include "proto-ipc/model/access/ban.h"
#include "proto-ipc/model/access/deleted_users.h"
#include "proto-ipc/model/access/group.h"
#include "proto-ipc/model/access/token.h"
#include "proto-ipc/model/bridge.h"
#include "proto-ipc/model/mail.h"
#include "proto-ipc/model/provisioned.h"
#include "proto-ipc/model/rules.h"
#include "proto-ipc/model/settings.h"
#include "proto-ipc/model/sink.h"

static const struct field applied_fields[] = {
    { FIELD("mqttAuth", LINE, applied_config, mqtt_auth), .max = 64 },
    { FIELD("adminPasswordHash", LINE, applied_config, admin_password_hash), .max = 512 },
    { 0 },
};

static const struct schema applied_schema = {
    .fields = applied_fields,
    .size = sizeof(struct applied_config),
    KEEPS_CHOICES(applied_config),
};

#define TOP(key) key, NULL, key
#define UNDER(group, key) group "." key, group, key

static const struct {
    const char *path;
    const char *group;
    const char *key;
    const struct schema *schema;
    size_t max_items; /* 0 for a section that is an object */
} sections[SECTION_COUNT] = {
    [SECTION_BROKER] = { UNDER("settings", "broker"), &broker_settings_schema, 0 },
    [SECTION_SMTP] = { UNDER("settings", "smtp"), &smtp_schema, 0 },
    [SECTION_ALERTS] = { UNDER("settings", "alerts"), &alerts_schema, 0 },
    [SECTION_AUTH] = { TOP("mqttAuth"), NULL, 0 },
    [SECTION_APPLIED] = { TOP("appliedConfig"), &applied_schema, 0 },
    [SECTION_REWRITE] = { UNDER("rules", "rewrite"), &rewrite_rule_schema, 1000 },
    [SECTION_AUTOSUBSCRIBE] = { UNDER("rules", "autosubscribe"), &autosubscribe_rule_schema, 1000 },
    [SECTION_LIMITS] = { UNDER("rules", "limits"), &limit_rule_schema, 1000 },
    [SECTION_HISTORY] = { UNDER("rules", "history"), &history_rule_schema, 250 },
    [SECTION_BRIDGES] = { TOP("bridges"), &bridge_schema, 1000 },
    [SECTION_SINKS] = { TOP("sinks"), &sink_schema, 256 },
    [SECTION_BANS] = { TOP("bans"), &ban_schema, 10000 },
    [SECTION_TOKENS] = { TOP("tokens"), &token_schema, 1000 },
    [SECTION_ADMINS] = { TOP("admins"), &admin_schema, 1000 },
    [SECTION_DELETED_USERS] = { TOP("deletedUsers"), &deleted_users_schema, 0 },
    [SECTION_PROVISIONED] = { TOP("provisioned"), &provisioned_schema, 1000 },
    [SECTION_GROUPS] = { TOP("groups"), &group_schema, 10000 },
};

static void deinit_auth(void *model)
{
    struct auth_section *auth = model;
    model_unref(auth->config);
    free(auth->given);
}

static const struct auth_section *read_auth(struct json_object *json, struct fault *fault)
{
    const struct auth_config *config = auth_config_from_json(json, fault);
    if (!config)
        return NULL;
    struct auth_section *auth = model_new(sizeof *auth, deinit_auth);
    auth->config = config;
    auth->given = bytes_dup(json ? jsonx_print(json) : BYTES("{\"backend\":\"builtin\"}"));
    return auth;
}

const void *section_read(enum section section, struct json_object *json, const char *name,
                         struct fault *fault)
{
    size_t max_items = sections[section].max_items;
    const char *whole = *name ? name : "body";
    if (json && !jsonx_expect(json, max_items ? json_type_array : json_type_object, whole, fault))
        return NULL;

    const void *model = NULL;
    if (max_items)
        model = model_read_list(sections[section].schema, json, max_items, fault);
    else if (section == SECTION_AUTH)
        model = read_auth(json, fault);
    else
        model = model_read(sections[section].schema, json, fault);

    if (!model && max_items)
        fault_prepend(fault, "%s", fault->message[0] == '[' ? name : whole);
    else if (!model && *name)
        fault_prepend(fault, "%s.", name);
    return model;
}

struct json_object *section_write(enum section section, const void *model)
{
    if (section == SECTION_AUTH)
        return json_tokener_parse(((const struct auth_section *)model)->given);
    if (sections[section].max_items)
        return schema_write_list(sections[section].schema, model);
    return schema_write(sections[section].schema, model);
}

struct json_object *section_write_stored(enum section section, const void *model)
{
    if (section == SECTION_AUTH)
        return section_write(section, model);
    if (sections[section].max_items)
        return schema_write_stored_list(sections[section].schema, model);
    return schema_write_stored(sections[section].schema, model);
}

bool section_equal(enum section section, const void *a, const void *b)
{
    return schema_same_output(section_write_stored(section, a), section_write_stored(section, b));
}

const char *section_path(enum section section)
{
    return sections[section].path;
}

const char *section_key(enum section section)
{
    return sections[section].key;
}

const struct schema *section_schema(enum section section)
{
    return sections[section].schema;
}

bool section_is_list(enum section section)
{
    return sections[section].max_items > 0;
}

struct json_object *section_find(enum section section, struct json_object *root)
{
    const char *group = sections[section].group;
    return jsonx_get(group ? jsonx_get(root, group) : root, sections[section].key);
}

/* Takes json. */
static void section_place(enum section section, struct json_object *root, struct json_object *json)
{
    const char *group = sections[section].group;
    if (group && !jsonx_get(root, group))
        jsonx_set(root, group, json_object_new_object());
    jsonx_set(group ? jsonx_get(root, group) : root, sections[section].key, json);
}

static bool check_group(struct json_object *root, const char *group, struct fault *fault)
{
    const char *known[SECTION_COUNT + 1] = { 0 };
    size_t count = 0;
    for (enum section s = 0; s < SECTION_COUNT; s++) {
        if (sections[s].group && strcmp(sections[s].group, group) == 0)
            known[count++] = sections[s].key;
    }
    struct json_object *object = NULL;
    if (!jsonx_read_object(root, group, &object, fault))
        return false;
    return !object || jsonx_check_keys(object, known, fault) || fault_within(fault, "%s.", group);
}

static bool check_layout(struct json_object *root, const char *const others[], struct fault *fault)
{
    enum { MAX_OTHERS = 8 };
    const char *known[SECTION_COUNT + MAX_OTHERS + 1] = { 0 };
    for (enum section s = 0; s < SECTION_COUNT; s++) {
        known[s] = sections[s].group ? sections[s].group : sections[s].key;
        if (sections[s].group && !check_group(root, sections[s].group, fault))
            return false;
    }
    for (size_t i = 0; i < MAX_OTHERS && others[i]; i++)
        known[SECTION_COUNT + i] = others[i];
    return jsonx_check_keys(root, known, fault);
}

bool sections_read(struct json_object *root, const char *const others[],
                   const void *models[SECTION_COUNT], struct fault *fault)
{
    if (!check_layout(root, others, fault))
        return false;
    for (enum section s = 0; s < SECTION_COUNT; s++) {
        struct json_object *json = section_find(s, root);
        if (!json)
            continue;
        model_unref(models[s]);
        models[s] = section_read(s, json, sections[s].path, fault);
        if (!models[s])
            return false;
    }
    return true;
}

void sections_write(struct json_object *root, const void *const models[SECTION_COUNT])
{
    for (enum section s = 0; s < SECTION_COUNT; s++) {
        if (models[s])
            section_place(s, root, section_write_stored(s, models[s]));
    }
}

void sections_release(const void *models[SECTION_COUNT])
{
    for (enum section s = 0; s < SECTION_COUNT; s++) {
        model_unref(models[s]);
        models[s] = NULL;
    }
}
