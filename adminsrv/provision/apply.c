/* The section `provisioned` changes in the same transaction as all else, and is how the next
 * application, even after a restart, knows what a file has dropped. */
#include "adminsrv/provision/apply.h"

#include "adminsrv/state/deleted_users.h"
#include "adminsrv/state/entries.h"
#include "common/base/clock.h"
#include "common/base/mem.h"
#include "proto-ipc/model/provisioned.h"

enum { MAX_EXAMPLES = 3 };

/* One part, while it is being applied. */
struct work {
    struct adm_change *change;
    const struct adm_declaration *declaration;
    struct adm_outcome *outcome;
    size_t part;
    struct json_object *entries; /* of a section, as they will be; NULL for the users */
    struct json_object *dropped; /* the names for the new record */
};

static void count(const struct work *work, enum adm_fate fate, const char *name)
{
    size_t before = work->outcome->counts[fate]++;
    if (before >= MAX_EXAMPLES)
        return;
    struct buf *examples = &work->outcome->examples[fate];
    struct json_object *entry = jsonx_get(work->entries, name);
    const char *title =
        json_object_get_string(jsonx_get(entry, work->part == SECTION_BANS ? "value" : "name"));
    buf_printf(examples, "%s%s", before ? ", " : "", adm_part_path(work->part));
    if (!work->entries || adm_entries_shape((enum section)work->part) != ADM_SHAPE_WHOLE)
        buf_printf(examples, " \"%.64s\"", title ? title : name);
}

static const struct user *stored_user(const struct work *work, const char *name)
{
    return user_set_find(&work->change->before->users, bytes_str(name));
}

static bool put_user(const struct work *work, const struct adm_entry *entry, struct fault *fault)
{
    struct user fields = { 0 };
    bool valid = user_read(entry->value, &fields, fault);
    enum adm_effect effect = valid ? adm_change_put_user(work->change, &fields) : ADM_UNCHANGED;
    if (effect != ADM_UNCHANGED)
        count(work, effect == ADM_ADDED ? ADM_FATE_ADDED : ADM_FATE_CHANGED, entry->name);
    rights_unref(fields.rights);
    return valid;
}

static void put_entry(const struct work *work, const struct adm_entry *entry)
{
    const struct schema *schema = section_schema((enum section)work->part);
    struct json_object *value = jsonx_copy(entry->value);
    if (adm_entries_shape((enum section)work->part) == ADM_SHAPE_ITEMS &&
        schema_find(schema, "createdAt") && !jsonx_get(value, "createdAt")) {
        struct json_object *old = jsonx_get(work->entries, entry->name);
        if (old)
            jsonx_set(value, "createdAt", json_object_get(jsonx_get(old, "createdAt")));
        else
            jsonx_set_time(value, "createdAt", clock_utc_ms());
    }
    jsonx_set(work->entries, entry->name, value);
}

static bool holds_items(size_t part)
{
    return part == ADM_PART_USERS || adm_entries_shape((enum section)part) == ADM_SHAPE_ITEMS;
}

/* Lowering one of these deletes what is stored, and the default may be lower. */
static bool makes_room(size_t part, const char *name)
{
    static const char *const keys[] = { "maxHistoryBytes", "maxMemoryBytes", "maxOfflineSessions",
                                        "maxTotalQueuedBytes" };
    for (size_t i = 0; part == SECTION_BROKER && i < ARRAY_LEN(keys); i++) {
        if (strcmp(name, keys[i]) == 0)
            return true;
    }
    return false;
}

static bool can_be_disabled(size_t part)
{
    return part == ADM_PART_USERS || (adm_entries_shape((enum section)part) == ADM_SHAPE_ITEMS &&
                                      schema_find(section_schema((enum section)part), "enabled"));
}

static bool exists(const struct work *work, const char *name)
{
    return work->entries ? jsonx_get(work->entries, name) != NULL : stored_user(work, name) != NULL;
}

static bool is_disabled(const struct work *work, const char *name)
{
    if (!work->entries)
        return !stored_user(work, name)->enabled;
    struct json_object *enabled = jsonx_get(jsonx_get(work->entries, name), "enabled");
    return enabled && !json_object_get_boolean(enabled);
}

static void disable(const struct work *work, const char *name)
{
    count(work, ADM_FATE_DISABLED, name);
    if (work->entries) {
        jsonx_set_bool(jsonx_get(work->entries, name), "enabled", false);
    } else {
        struct user fields = *stored_user(work, name);
        fields.enabled = false;
        adm_change_put_user(work->change, &fields);
    }
}

static void erase(const struct work *work, const char *name)
{
    count(work, holds_items(work->part) ? ADM_FATE_DELETED : ADM_FATE_RESET, name);
    if (work->entries)
        json_object_object_del(work->entries, name);
    else
        adm_change_remove_user(work->change, stored_user(work, name));
}

/* What a declaration allowed must end with it, and only prune may cost data. Tokens and
 * administrators have none to keep. Deleting a group or a ban would lift what it denies. */
static void drop(const struct work *work, const char *name)
{
    if (work->declaration->prune || work->part == SECTION_TOKENS || work->part == SECTION_ADMINS ||
        (!holds_items(work->part) && !makes_room(work->part, name))) {
        erase(work, name);
    } else if (can_be_disabled(work->part)) {
        if (!is_disabled(work, name))
            disable(work, name);
        json_object_array_add(work->dropped, json_object_new_string(name));
    } else {
        count(work, ADM_FATE_RELEASED, name);
    }
}

/* One that was dropped earlier and has been enabled since is somebody else's now. */
static void drop_undeclared(const struct work *work, const struct provisioned_part *record)
{
    struct json_object *seen = json_object_new_object();
    for (size_t i = 0; record && i < record->names.count + record->dropped.count; i++) {
        bool earlier = i >= record->names.count;
        const char *name =
            earlier ? record->dropped.items[i - record->names.count] : record->names.items[i];
        if (!jsonx_get(seen, name) && !adm_declaration_find(work->declaration, work->part, name) &&
            exists(work, name) && (!earlier || is_disabled(work, name)))
            drop(work, name);
        jsonx_set_bool(seen, name, true);
    }
    json_object_put(seen);
}

/* Compared as they are stored, since a file may spell a value otherwise. */
static void count_entries(const struct work *work, struct json_object *names)
{
    enum section section = (enum section)work->part;
    struct json_object *before = adm_entries_split(section, adm_change_json(work->change, section));
    struct json_object *after = adm_entries_split(
        section, section_write_stored(section, adm_change_section(work->change, section)));
    for (size_t i = 0; i < json_object_array_length(names); i++) {
        const char *name = json_object_get_string(json_object_array_get_idx(names, i));
        if (!json_object_equal(jsonx_get(before, name), jsonx_get(after, name)))
            count(work, jsonx_get(before, name) ? ADM_FATE_CHANGED : ADM_FATE_ADDED, name);
    }
    json_object_put(after);
    json_object_put(before);
}

static bool set_section(const struct work *work, struct json_object *names, struct fault *fault)
{
    enum section section = (enum section)work->part;
    struct json_object *json = adm_entries_join(section, json_object_get(work->entries));
    bool set = adm_change_set(work->change, section, json, section_path(section), fault);
    json_object_put(json);
    if (set)
        count_entries(work, names);
    return set;
}

/* Adds the part's row to records. */
static bool apply_part(struct work *work, struct json_object *records, struct fault *fault)
{
    const char *path = adm_part_path(work->part);
    const struct provisioned_part *record =
        provisioned_find(work->change->before->sections[SECTION_PROVISIONED], path);
    const struct buf *declared = &work->declaration->parts[work->part].entries;
    if (!record && !declared->len)
        return true;
    if (work->part != ADM_PART_USERS) {
        enum section section = (enum section)work->part;
        work->entries = adm_entries_split(section, adm_change_json(work->change, section));
    }
    struct json_object *row = json_object_new_object();
    jsonx_set_text(row, "part", path);
    struct json_object *names = jsonx_set(row, "names", json_object_new_array());
    work->dropped = jsonx_set(row, "dropped", json_object_new_array());
    drop_undeclared(work, record);

    bool ok = true;
    for (size_t i = 0; ok && i < BUF_COUNT(declared, struct adm_entry); i++) {
        const struct adm_entry *entry = &BUF_ITEMS(declared, struct adm_entry)[i];
        json_object_array_add(names, json_object_new_string(entry->name));
        if (work->entries)
            put_entry(work, entry);
        else
            ok = put_user(work, entry, fault);
    }
    ok = ok && (!work->entries || set_section(work, names, fault));
    if (declared->len || json_object_array_length(work->dropped))
        json_object_array_add(records, json_object_get(row));
    json_object_put(row);
    json_object_put(work->entries);
    return ok;
}

bool adm_apply_declaration(struct adm_change *change, const struct adm_declaration *declaration,
                           struct adm_outcome *outcome, struct fault *fault)
{
    change->provisions = true;
    struct json_object *records = json_object_new_array();
    bool ok = true;
    for (size_t part = 0; ok && part < ADM_PART_COUNT; part++) {
        struct work work = { change, declaration, outcome, .part = part };
        ok = part == SECTION_PROVISIONED || apply_part(&work, records, fault);
    }
    ok = ok && adm_change_set(change, SECTION_PROVISIONED, records, "provisioned", fault);
    json_object_put(records);
    /* As in an import: a certificate that the exporting broker had shut out stays out. */
    for (size_t i = 0; ok && i < BUF_COUNT(&declaration->deleted_users, const void *); i++)
        adm_deleted_users_merge(change, BUF_ITEMS(&declaration->deleted_users, const void *)[i]);
    return ok;
}

void adm_outcome_describe(const struct adm_outcome *outcome, struct buf *out)
{
    static const char *const words[ADM_FATE_COUNT] = {
        [ADM_FATE_ADDED] = "added",
        [ADM_FATE_CHANGED] = "changed",
        [ADM_FATE_DISABLED] = "disabled",
        [ADM_FATE_DELETED] = "removed",
        [ADM_FATE_RESET] = "back to the default",
        [ADM_FATE_RELEASED] = "no longer declared, but still in force",
    };
    for (enum adm_fate fate = 0; fate < ADM_FATE_COUNT; fate++) {
        if (outcome->counts[fate])
            buf_printf(out, "%s%s: %s", out->len ? "; " : "", words[fate],
                       (const char *)outcome->examples[fate].ptr);
        if (outcome->counts[fate] > MAX_EXAMPLES)
            buf_printf(out, " and %zu more", outcome->counts[fate] - MAX_EXAMPLES);
    }
}

void adm_outcome_deinit(struct adm_outcome *outcome)
{
    for (enum adm_fate fate = 0; fate < ADM_FATE_COUNT; fate++)
        buf_deinit(&outcome->examples[fate]);
}
