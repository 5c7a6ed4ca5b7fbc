#include "adminsrv/state/guard.h"

#include "adminsrv/state/entries.h"
#include "common/base/clock.h"
#include "proto-ipc/model/provisioned.h"

static bool refuse(const char *name, struct fault *fault)
{
    return fault_set(fault, FAULT_FORBIDDEN,
                     "\"%.200s\" is provisioned; change it in the provision file", name);
}

static bool check_users(const struct user_set *changed, const struct provisioned_part *part,
                        struct fault *fault)
{
    for (size_t i = 0; part && i < user_set_count(changed); i++) {
        const char *name = (const char *)user_set_at(changed, i)->name.ptr;
        if (provisioned_has(part, name))
            return refuse(name, fault);
    }
    return true;
}

/* Such a ban leaves the list with any change to it. */
static bool has_run_out(enum section section, struct json_object *entry)
{
    struct fault never;
    int64_t until_ms = INT64_MAX;
    return section == SECTION_BANS && jsonx_read_time(entry, "until", &until_ms, &never) &&
           until_ms <= clock_utc_ms();
}

static bool check_section(const struct adm_change *change, enum section section,
                          const struct provisioned_part *part, struct fault *fault)
{
    struct json_object *before =
        adm_entries_split(section, section_write(section, change->before->sections[section]));
    struct json_object *after =
        adm_entries_split(section, section_write(section, change->delta.sections[section]));
    bool kept = true;
    for (size_t i = 0; kept && i < part->names.count; i++) {
        const char *name = part->names.items[i];
        struct json_object *entry = jsonx_get(before, name);
        if (json_object_equal(entry, jsonx_get(after, name)) || has_run_out(section, entry))
            continue;
        /* The id of a token or a ban would mean nothing to the reader. */
        if (section == SECTION_TOKENS || section == SECTION_BANS)
            name = json_object_get_string(
                jsonx_get(entry, section == SECTION_BANS ? "value" : "name"));
        bool whole = adm_entries_shape(section) == ADM_SHAPE_WHOLE;
        kept = refuse(name && !whole ? name : part->path, fault);
    }
    json_object_put(after);
    json_object_put(before);
    return kept;
}

bool adm_guard_check(const struct adm_change *change, struct fault *fault)
{
    const struct provisioned *all = change->before->sections[SECTION_PROVISIONED];
    for (enum section s = 0; s < SECTION_COUNT; s++) {
        const struct provisioned_part *part = provisioned_find(all, section_path(s));
        if (part && change->delta.sections[s] && !check_section(change, s, part, fault))
            return false;
    }
    const struct provisioned_part *users = provisioned_find(all, PROVISIONED_USERS);
    return check_users(&change->delta.put, users, fault) &&
           check_users(&change->delta.removed, users, fault);
}
