#include "adminsrv/api/tally.h"

#include <stdio.h>

static const char *const effects[ADM_EFFECT_COUNT] = {
    [ADM_ADDED] = "added",
    [ADM_CHANGED] = "changed",
    [ADM_REMOVED] = "removed",
    [ADM_UNCHANGED] = "unchanged",
};

static struct json_object *member(struct json_object *object, const char *key)
{
    struct json_object *found = jsonx_get(object, key);
    return found ? found : jsonx_set(object, key, json_object_new_object());
}

void adm_tally(struct json_object *report, const char *name, enum adm_effect effect, size_t count)
{
    struct json_object *counts = member(member(report, "sections"), name);
    for (enum adm_effect e = 0; e < ADM_EFFECT_COUNT; e++) {
        int64_t so_far = json_object_get_int64(jsonx_get(counts, effects[e]));
        jsonx_set_int(counts, effects[e], so_far + (e == effect ? (int64_t)count : 0));
    }
}

/* An object of the things that are counted. Rules, having no key, go by their place. */
static struct json_object *parts_of(enum section section, const void *model)
{
    struct json_object *json = section_write(section, model);
    if (section != SECTION_AUTH && json_object_is_type(json, json_type_object))
        return json;
    struct json_object *parts = json_object_new_object();
    if (section == SECTION_AUTH) {
        jsonx_set(parts, "source", json);
        return parts;
    }
    const char *unique = section_schema(section)->unique;
    for (size_t i = 0; i < json_object_array_length(json); i++) {
        struct json_object *item = json_object_array_get_idx(json, i);
        char place[24];
        (void)snprintf(place, sizeof place, "%zu", i);
        jsonx_set(parts, unique ? json_object_get_string(jsonx_get(item, unique)) : place,
                  json_object_get(item));
    }
    json_object_put(json);
    return parts;
}

void adm_tally_section(struct json_object *report, const char *name,
                       const struct adm_change *change, enum section section)
{
    struct json_object *before = parts_of(section, change->before->sections[section]);
    struct json_object *after = parts_of(section, adm_change_section(change, section));
    size_t kept = 0;
    json_object_object_foreach (after, key, part) {
        struct json_object *old = jsonx_get(before, key);
        kept += old != NULL;
        if (old)
            adm_tally(report, name, json_object_equal(old, part) ? ADM_UNCHANGED : ADM_CHANGED, 1);
        else
            adm_tally(report, name, ADM_ADDED, 1);
    }
    adm_tally(report, name, ADM_REMOVED, (size_t)json_object_object_length(before) - kept);
    json_object_put(after);
    json_object_put(before);
}
