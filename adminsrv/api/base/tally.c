#include "adminsrv/api/base/tally.h"

#include "adminsrv/api/base/items.h"
#include "common/base/buf.h"

enum { MAX_NAMED = 20 }; /* for each section and effect */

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

struct json_object *adm_tally_begin(struct json_object *report, const char *name)
{
    if (!jsonx_get(report, "changes"))
        jsonx_set(report, "changes", json_object_new_array());
    struct json_object *counts = member(member(report, "sections"), name);
    for (enum adm_effect e = 0; e < ADM_EFFECT_COUNT && !jsonx_get(counts, effects[e]); e++)
        jsonx_set_int(counts, effects[e], 0);
    return counts;
}

void adm_tally(struct json_object *report, const char *name, enum adm_effect effect,
               struct bytes what)
{
    struct json_object *count = jsonx_get(adm_tally_begin(report, name), effects[effect]);
    json_object_int_inc(count, 1);
    if (effect == ADM_UNCHANGED || json_object_get_int64(count) > MAX_NAMED)
        return;
    struct json_object *change = json_object_new_object();
    jsonx_set_text(change, "section", name);
    jsonx_set_text(change, "effect", effects[effect]);
    jsonx_set_bytes(change, "name", what);
    json_object_array_add(jsonx_get(report, "changes"), change);
}

/* An object of the things that are counted. */
static struct json_object *parts_of(enum section section, const void *model)
{
    struct json_object *json = section_write(section, model);
    if (section != SECTION_AUTH && json_object_is_type(json, json_type_object))
        return json;
    if (section == SECTION_AUTH) {
        struct json_object *parts = json_object_new_object();
        jsonx_set(parts, "source", json);
        return parts;
    }
    struct json_object *parts = adm_items_by_key(section, json);
    json_object_put(json);
    return parts;
}

/* People do not know a ban or a token by its id. Where several sections are counted together, the
 * name says which. */
static void tally_part(struct json_object *report, const char *name, enum section section,
                       enum adm_effect effect, const char *key, struct json_object *part)
{
    struct json_object *label = jsonx_get(part, section == SECTION_BANS ? "value" : "name");
    struct buf what = { 0 };
    if (strcmp(name, section_key(section)) != 0)
        buf_printf(&what, "%s: ", section_key(section));
    buf_append(&what, label ? jsonx_bytes(label) : bytes_str(key));
    adm_tally(report, name, effect, buf_bytes(&what));
    buf_deinit(&what);
}

/* The keys of parts that other has too, each with its place among those. */
static struct json_object *common_places(struct json_object *parts, struct json_object *other)
{
    struct json_object *places = json_object_new_object();
    json_object_object_foreach (parts, key, part) {
        (void)part;
        if (json_object_object_get_ex(other, key, NULL))
            jsonx_set_int(places, key, json_object_object_length(places));
    }
    return places;
}

void adm_tally_section(struct json_object *report, const char *name,
                       const struct adm_change *change, enum section section)
{
    struct json_object *before = parts_of(section, change->before->sections[section]);
    struct json_object *after = parts_of(section, adm_change_section(change, section));
    struct json_object *places = common_places(before, after);
    int64_t place = 0;
    adm_tally_begin(report, name);
    json_object_object_foreach (after, key, part) {
        struct json_object *was_at = jsonx_get(places, key);
        bool moved =
            was_at && json_object_get_int64(was_at) != place++ && adm_items_ordered(section);
        enum adm_effect effect = ADM_ADDED;
        if (was_at)
            effect = !moved && json_object_equal(jsonx_get(before, key), part) ? ADM_UNCHANGED
                                                                               : ADM_CHANGED;
        tally_part(report, name, section, effect, key, part);
    }
    json_object_object_foreach (before, old_key, old_part) {
        if (!jsonx_get(places, old_key))
            tally_part(report, name, section, ADM_REMOVED, old_key, old_part);
    }
    json_object_put(places);
    json_object_put(after);
    json_object_put(before);
}

static size_t items_in(struct json_object *value)
{
    return json_object_is_type(value, json_type_array) ? json_object_array_length(value) : 0;
}

void adm_tally_rewind(struct json_object *report, struct json_object **mark)
{
    bool first = !*mark;
    if (first)
        *mark = json_object_new_object();
    json_object_object_foreach (report, key, value) {
        if (first)
            jsonx_set_int(*mark, key, (int64_t)items_in(value));
        size_t kept = (size_t)json_object_get_int64(jsonx_get(*mark, key));
        if (!jsonx_get(*mark, key))
            json_object_object_del(report, key);
        else if (items_in(value) > kept)
            json_object_array_del_idx(value, kept, items_in(value) - kept);
    }
}
