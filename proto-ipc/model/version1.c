#include "proto-ipc/model/version1.h"

#include <stdlib.h>

#include "common/access/acl_json.h"
#include "common/base/mem.h"
#include "proto-ipc/model/section.h"

/* What version 1 wrote where nothing was chosen. Never change these to follow today's defaults. */
static const struct {
    enum section section;
    const char *defaults;
} frozen[] = {
    { SECTION_BROKER,
      "{\"allowAnonymous\": false, \"anonymousAcl\": [], \"sharedAcl\": [], \"maxConnections\": 0,"
      "\"maxConnectionsPerAddress\": 0, \"maxPacketSize\": 16777216, \"maxInflight\": 1024,"
      "\"receiveMaximum\": 65535, \"maxQueuedMessages\": 100000, \"maxQueuedBytes\": 67108864,"
      "\"maxTotalQueuedBytes\": 1073741824, \"maxRetainedBytes\": 1073741824,"
      "\"maxDelayedMessages\": 1000000, \"queueOverflow\": \"dropOldest\","
      "\"maxOfflineSessions\": 1000000, \"maxSubscriptions\": 100000, \"maxTopicLevels\": 128,"
      "\"maxSessionExpiry\": 0, \"maxKeepAlive\": 0, \"maxTopicAliases\": 64,"
      "\"allowControlCharacters\": false, \"takeover\": \"sameUser\", \"messagesPerSecond\": 0,"
      "\"messageBurst\": 0, \"bytesPerSecond\": 0, \"byteBurst\": 0,"
      "\"floodScope\": \"connection\", \"durability\": \"crash\"}" },
    { SECTION_SMTP,
      "{\"host\": \"\", \"port\": 587, \"security\": \"starttls\", \"username\": \"\","
      "\"password\": \"\", \"from\": \"\", \"ca\": \"\", \"insecure\": false}" },
    { SECTION_ALERTS,
      "{\"to\": [], \"brokerDown\": true, \"storeFailing\": true, \"bridgeDown\": true,"
      "\"certificateExpiry\": true, \"refusedLogins\": true, \"certificateDays\": 14,"
      "\"refusedPerMinute\": 100, \"delaySeconds\": 10}" },
    { SECTION_BRIDGES,
      "{\"enabled\": true, \"tls\": false, \"ca\": \"\", \"cert\": \"\", \"key\": \"\","
      "\"insecure\": false, \"username\": \"\", \"password\": \"\", \"clientId\": \"\","
      "\"protocolVersion\": 5, \"keepAlive\": 60, \"forwardRetain\": true, \"rules\": []}" },
    /* Of "sql" and "http". Their other keys describe the source, so no release knows better. */
    { SECTION_AUTH, "{\"timeoutSeconds\": 5, \"cacheSeconds\": 0}" },
};

struct upgrade {
    struct json_object *old_defaults;
    struct json_object *defaults;
    struct json_object *notes;
    bool deletes; /* for mqttAuth, which is never merged, and is stored as it is given */
};

static void note_change(const struct upgrade *upgrade, const char *path, const char *key)
{
    struct json_object *old = jsonx_get(upgrade->old_defaults, key);
    struct json_object *now = jsonx_get(upgrade->defaults, key);
    if (json_object_equal(old, now))
        return;
    char *note = mem_printf("%s.%s changes from its old default %s to the new default %s", path,
                            key, jsonx_print(old).ptr, jsonx_print(now).ptr);
    json_object_array_add(upgrade->notes, json_object_new_string(note));
    free(note);
}

static void upgrade_object(const struct upgrade *upgrade, struct json_object *object,
                           const char *path)
{
    json_object_object_foreach (upgrade->old_defaults, key, old) {
        if (!json_object_equal(old, jsonx_get(object, key)))
            continue;
        if (upgrade->deletes)
            json_object_object_del(object, key);
        else
            jsonx_set(object, key, NULL);
        note_change(upgrade, path, key);
    }
}

static void upgrade_section(const struct upgrade *upgrade, enum section section,
                            struct json_object *json)
{
    if (section == SECTION_AUTH) {
        upgrade_object(upgrade, jsonx_get(json, "sql"), "mqttAuth.sql");
        upgrade_object(upgrade, jsonx_get(json, "http"), "mqttAuth.http");
    } else if (json_object_is_type(json, json_type_array)) {
        for (size_t i = 0; i < json_object_array_length(json); i++) {
            char *path = mem_printf("%s[%zu]", section_path(section), i);
            upgrade_object(upgrade, json_object_array_get_idx(json, i), path);
            free(path);
        }
    } else {
        upgrade_object(upgrade, json, section_path(section));
    }
}

bool version1_changes_user(struct json_object *user)
{
    struct json_object *rules = jsonx_get(user, "acl");
    struct json_object *escaped = jsonx_copy(rules);
    acl_escape_attributes(escaped);
    bool changes = !json_object_equal(rules, escaped);
    json_object_put(escaped);
    return changes;
}

static void escape_filters(struct json_object *root)
{
    struct json_object *settings = section_find(SECTION_BROKER, root);
    struct json_object *users = jsonx_get(root, "users");
    acl_escape_attributes(jsonx_get(settings, "anonymousAcl"));
    acl_escape_attributes(jsonx_get(settings, "sharedAcl"));
    bool is_array = json_object_is_type(users, json_type_array);
    for (size_t i = 0; is_array && i < json_object_array_length(users); i++)
        acl_escape_attributes(jsonx_get(json_object_array_get_idx(users, i), "acl"));
}

void version1_upgrade(struct json_object *root, struct json_object *notes)
{
    escape_filters(root);
    for (size_t i = 0; i < ARRAY_LEN(frozen); i++) {
        enum section section = frozen[i].section;
        bool is_auth = section == SECTION_AUTH;
        struct upgrade upgrade = {
            .old_defaults = json_tokener_parse(frozen[i].defaults),
            .defaults = is_auth ? auth_timing_defaults() : schema_defaults(section_schema(section)),
            .notes = notes,
            .deletes = is_auth,
        };
        upgrade_section(&upgrade, section, section_find(section, root));
        json_object_put(upgrade.defaults);
        json_object_put(upgrade.old_defaults);
    }
}
