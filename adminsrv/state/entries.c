#include "adminsrv/state/entries.h"

enum adm_shape adm_entries_shape(enum section section)
{
    const struct schema *schema = section_schema(section);
    if (section_is_list(section))
        return schema->unique ? ADM_SHAPE_ITEMS : ADM_SHAPE_WHOLE;
    return schema ? ADM_SHAPE_SETTINGS : ADM_SHAPE_WHOLE;
}

struct json_object *adm_entries_split(enum section section, struct json_object *json)
{
    enum adm_shape shape = adm_entries_shape(section);
    if (shape == ADM_SHAPE_SETTINGS)
        return json;
    struct json_object *entries = json_object_new_object();
    if (shape == ADM_SHAPE_WHOLE)
        jsonx_set(entries, ADM_WHOLE, json_object_get(json));
    for (size_t i = 0; shape == ADM_SHAPE_ITEMS && i < json_object_array_length(json); i++) {
        struct json_object *item = json_object_array_get_idx(json, i);
        jsonx_set(entries, json_object_get_string(jsonx_get(item, section_schema(section)->unique)),
                  json_object_get(item));
    }
    json_object_put(json);
    return entries;
}

struct json_object *adm_entries_join(enum section section, struct json_object *entries)
{
    enum adm_shape shape = adm_entries_shape(section);
    if (shape == ADM_SHAPE_SETTINGS)
        return entries;
    struct json_object *json = shape == ADM_SHAPE_WHOLE
                                   ? json_object_get(jsonx_get(entries, ADM_WHOLE))
                                   : json_object_new_array();
    json_object_object_foreach (entries, name, item) {
        (void)name;
        if (shape == ADM_SHAPE_ITEMS)
            json_object_array_add(json, json_object_get(item));
    }
    json_object_put(entries);
    return json;
}
