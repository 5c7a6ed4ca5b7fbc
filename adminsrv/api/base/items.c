#include "adminsrv/api/base/items.h"

#include "common/base/buf.h"
#include "common/mqtt/topic.h"
#include "common/text/jsonx.h"

static struct bytes text_of(struct json_object *item, const char *key)
{
    return jsonx_bytes(jsonx_get(item, key));
}

static void print_key(struct buf *out, enum section section, struct json_object *item)
{
    const char *unique = section_schema(section)->unique;
    buf_printf(out, "%.*s", BYTES_ARG(text_of(item, unique ? unique : "filter")));
    if (section == SECTION_REWRITE)
        buf_printf(out, " %.*s (%.*s)", BYTES_ARG(text_of(item, "regex")),
                   BYTES_ARG(text_of(item, "action")));
}

struct json_object *adm_items_by_key(enum section section, struct json_object *items)
{
    struct json_object *keyed = json_object_new_object();
    struct buf key = { 0 };
    for (size_t i = 0; i < json_object_array_length(items); i++) {
        struct json_object *item = json_object_array_get_idx(items, i);
        key.len = 0;
        print_key(&key, section, item);
        size_t len = key.len;
        for (size_t number = 2; jsonx_get(keyed, (const char *)key.ptr); number++) {
            key.len = len;
            buf_printf(&key, " (%zu)", number);
        }
        jsonx_set(keyed, (const char *)key.ptr, json_object_get(item));
    }
    buf_deinit(&key);
    return keyed;
}

bool adm_items_ordered(enum section section)
{
    return section == SECTION_REWRITE || section == SECTION_LIMITS;
}

/* Whether wide matches every topic that narrow does. Both are valid filters. */
static bool covers(struct bytes wide, struct bytes narrow)
{
    return topic_matches(wide, narrow) &&
           (!bytes_has(narrow, '#') ||
            (bytes_has(wide, '#') && topic_level_count(wide) <= topic_level_count(narrow)));
}

/* Whether the file has other in front of rule, which it holds. */
static bool precedes(struct json_object *given, const struct json_object *other,
                     const struct json_object *rule)
{
    size_t i = 0;
    while (json_object_array_get_idx(given, i) != other &&
           json_object_array_get_idx(given, i) != rule)
        i++;
    return json_object_array_get_idx(given, i) == other;
}

/* Adds a rule in front of the first that would keep it from applying, unless the file has it so. */
static void insert_rule(struct json_object *rules, struct json_object *rule,
                        struct json_object *given)
{
    size_t count = json_object_array_length(rules);
    size_t place = 0;
    for (; place < count; place++) {
        struct json_object *other = json_object_array_get_idx(rules, place);
        if (covers(text_of(other, "filter"), text_of(rule, "filter")) &&
            !precedes(given, other, rule))
            break;
    }
    for (size_t i = count; i > place; i--)
        json_object_array_put_idx(rules, i,
                                  json_object_get(json_object_array_get_idx(rules, i - 1)));
    json_object_array_put_idx(rules, place, json_object_get(rule));
}

void adm_items_merge(enum section section, struct json_object *items, struct json_object *given)
{
    struct json_object *merged = adm_items_by_key(section, items);
    struct json_object *brought = adm_items_by_key(section, given);
    struct json_object *added = json_object_new_array();
    json_object_object_foreach (brought, key, item) {
        if (jsonx_get(merged, key))
            jsonx_set(merged, key, json_object_get(item));
        else
            json_object_array_add(added, json_object_get(item));
    }
    size_t place = 0;
    json_object_object_foreach (merged, merged_key, merged_item) {
        (void)merged_key;
        json_object_array_put_idx(items, place++, json_object_get(merged_item));
    }
    for (size_t i = 0; i < json_object_array_length(added); i++) {
        if (adm_items_ordered(section))
            insert_rule(items, json_object_array_get_idx(added, i), given);
        else
            json_object_array_add(items, json_object_get(json_object_array_get_idx(added, i)));
    }
    json_object_put(added);
    json_object_put(brought);
    json_object_put(merged);
}
