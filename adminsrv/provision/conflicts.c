#include "adminsrv/provision/conflicts.h"

#include "adminsrv/api/base/credentials.h"
#include "adminsrv/state/entries.h"
#include "common/config/config.h"
#include "proto-ipc/model/access/token.h"
#include "proto-ipc/model/settings.h"

struct scene {
    const struct adm_change *change;
    const struct config *config;
    struct json_object *groups; /* as entries, after the change */
};

static bool check_password(const struct adm_entry *entry, size_t min_length, struct fault *fault)
{
    return !entry->password || adm_check_password(entry->password, min_length, fault) ||
           fault_within(fault, ".");
}

static bool check_user(const struct scene *scene, const struct adm_entry *entry,
                       struct fault *fault)
{
    struct json_object *groups = jsonx_get(entry->value, "groups");
    for (size_t i = 0; groups && i < json_object_array_length(groups); i++) {
        const char *name = json_object_get_string(json_object_array_get_idx(groups, i));
        if (!jsonx_get(scene->groups, name))
            return fault_set(fault, FAULT_INVALID_INPUT, ".groups[%zu]: there is no group \"%s\"",
                             i, name);
    }
    const struct broker_settings *settings = adm_change_section(scene->change, SECTION_BROKER);
    return check_password(entry, settings->min_password_length, fault);
}

static bool check_admin(const struct scene *scene, const struct adm_entry *entry,
                        struct fault *fault)
{
    if (strcmp(entry->name, scene->config->auth.username) == 0)
        return fault_set(fault, FAULT_RESERVED, ".username: \"%s\" is the administrator's name",
                         entry->name);
    return check_password(entry, ADM_MIN_ADMIN_PASSWORD_LENGTH, fault);
}

/* Of two with one secret, the first would lend its role to the holder of the second. */
static bool check_token(const struct scene *scene, const struct adm_entry *entry,
                        struct fault *fault)
{
    const struct tokens *tokens = adm_change_section(scene->change, SECTION_TOKENS);
    struct bytes hash = jsonx_bytes(jsonx_get(entry->value, "hash"));
    for (size_t i = 0; i < tokens->count; i++) {
        const struct token *other = &tokens->items[i];
        if (bytes_equal(hash, bytes_str(other->hash)) && strcmp(other->id, entry->name) != 0)
            return fault_set(fault, FAULT_DUPLICATE, ".token: is also the secret of \"%s\"",
                             other->name);
    }
    return true;
}

static bool check_entry(const struct scene *scene, size_t part, const struct adm_entry *entry,
                        struct fault *fault)
{
    switch (part) {
    case ADM_PART_USERS:
        return check_user(scene, entry, fault);
    case SECTION_ADMINS:
        return check_admin(scene, entry, fault);
    case SECTION_TOKENS:
        return check_token(scene, entry, fault);
    case SECTION_AUTH:
        return !scene->config->mqtt_auth ||
               fault_set(fault, FAULT_DUPLICATE,
                         ": is also set in config.json or by its variable; keep one of them");
    default:
        return true;
    }
}

bool adm_conflicts_check(const struct adm_declaration *declaration, const struct adm_change *change,
                         const struct config *config, struct fault *fault)
{
    struct json_object *groups =
        section_write_stored(SECTION_GROUPS, adm_change_section(change, SECTION_GROUPS));
    const struct scene scene = { change, config, adm_entries_split(SECTION_GROUPS, groups) };
    bool ok = true;
    for (size_t part = 0; part < ADM_PART_COUNT; part++) {
        const struct buf *entries = &declaration->parts[part].entries;
        for (size_t i = 0; ok && i < BUF_COUNT(entries, struct adm_entry); i++) {
            const struct adm_entry *entry = &BUF_ITEMS(entries, struct adm_entry)[i];
            ok = check_entry(&scene, part, entry, fault) ||
                 adm_declaration_blame(declaration, entry, fault);
        }
    }
    json_object_put(scene.groups);
    return ok;
}
