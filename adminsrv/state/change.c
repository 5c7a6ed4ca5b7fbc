#include "adminsrv/state/change.h"

#include "common/base/clock.h"

struct json_object *adm_change_json(const struct adm_change *change, enum section section)
{
    return section_write_stored(section, change->before->sections[section]);
}

bool adm_change_set_model(struct adm_change *change, enum section section, const void *model)
{
    bool differs = !section_equal(section, model, change->before->sections[section]);
    const void *earlier = change->delta.sections[section];
    change->delta.sections[section] = differs ? model_ref(model) : NULL;
    model_unref(earlier);
    return differs;
}

bool adm_change_set(struct adm_change *change, enum section section, struct json_object *json,
                    const char *name, struct fault *fault)
{
    const void *model = section_read(section, json, name, fault);
    if (!model)
        return false;
    adm_change_set_model(change, section, model);
    model_unref(model);
    return true;
}

const void *adm_change_section(const struct adm_change *change, enum section section)
{
    const void *model = change->delta.sections[section];
    return model ? model : change->before->sections[section];
}

/* Ids count up, but never lag behind the clock in microseconds: broker.db may outlive a users.json
 * that was deleted or put back from an older copy, and its sessions must not find new owners. */
static uint64_t new_user_id(struct adm_change *change)
{
    uint64_t now_us = (uint64_t)clock_utc_ms() * 1000;
    if (change->last_user_id < now_us && now_us < USER_MAX_ID / 2)
        change->last_user_id = now_us;
    return ++change->last_user_id;
}

enum adm_effect adm_change_put_user(struct adm_change *change, const struct user *fields)
{
    const struct user *old = user_set_find(&change->before->users, fields->name);
    if (old && user_same_rights(old, fields))
        return ADM_UNCHANGED;

    struct user user = *fields;
    user.id = old ? old->id : new_user_id(change);
    struct json_object *json = user_to_stored_json(&user);
    user.text = jsonx_print(json);
    user_set_add(&change->delta.put, user_new(&user));
    json_object_put(json);
    return old ? ADM_CHANGED : ADM_ADDED;
}

void adm_change_remove_user(struct adm_change *change, const struct user *user)
{
    user_set_add(&change->delta.removed, user_new(user));
}
