#include "adminsrv/state/deleted_users.h"

/* These collect borrowed names in a buffer of struct bytes. */
static void add_name(struct buf *names, struct bytes name)
{
    buf_append(names, bytes_of(&name, sizeof name));
}

static size_t name_count(const struct buf *names)
{
    return names->len / sizeof(struct bytes);
}

/* Takes names. */
static void replace(struct adm_change *change, struct buf *names, bool overflowed)
{
    const struct deleted_users *model =
        deleted_users_new((const void *)names->ptr, name_count(names), overflowed);
    adm_change_set_model(change, SECTION_DELETED_USERS, model);
    model_unref(model);
    buf_deinit(names);
}

static bool has_user_after(const struct adm_change *change, struct bytes name)
{
    return user_set_find(&change->delta.put, name) ||
           (user_set_find(&change->before->users, name) &&
            !user_set_find(&change->delta.removed, name));
}

/* Those of deleted that known (which may be NULL) lacks, and that are no user's. */
static void add_unused(struct buf *names, const struct adm_change *change,
                       const struct deleted_users *deleted, const struct deleted_users *known)
{
    for (size_t i = 0; i < deleted->names.count; i++) {
        struct bytes name = bytes_str(deleted->names.items[i]);
        if (!has_user_after(change, name) && !deleted_users_has(known, name))
            add_name(names, name);
    }
}

void adm_deleted_users_merge(struct adm_change *change, const struct deleted_users *given)
{
    const struct deleted_users *here = adm_change_section(change, SECTION_DELETED_USERS);
    struct buf names = { 0 };
    add_unused(&names, change, here, NULL);
    add_unused(&names, change, given, here);
    replace(change, &names, here->overflowed || given->overflowed);
}

static bool reuses_a_name(const struct adm_change *change, const struct deleted_users *deleted)
{
    for (size_t i = 0; deleted->names.count && i < user_set_count(&change->delta.put); i++) {
        if (deleted_users_has(deleted, user_set_at(&change->delta.put, i)->name))
            return true;
    }
    return false;
}

void adm_deleted_users_update(struct adm_change *change)
{
    const struct deleted_users *deleted = adm_change_section(change, SECTION_DELETED_USERS);
    const struct user_set *removed = &change->delta.removed;
    if (!user_set_count(removed) && !reuses_a_name(change, deleted))
        return;
    struct buf names = { 0 };
    add_unused(&names, change, deleted, NULL);
    for (size_t i = 0; i < user_set_count(removed); i++) {
        struct bytes name = user_set_at(removed, i)->name;
        if (!deleted_users_has(deleted, name))
            add_name(&names, name);
    }
    replace(change, &names, deleted->overflowed);
}

void adm_deleted_users_forget(struct adm_change *change, struct bytes name)
{
    const struct deleted_users *deleted = adm_change_section(change, SECTION_DELETED_USERS);
    struct buf names = { 0 };
    for (size_t i = 0; i < deleted->names.count; i++) {
        if (!bytes_equal(bytes_str(deleted->names.items[i]), name))
            add_name(&names, bytes_str(deleted->names.items[i]));
    }
    replace(change, &names, deleted->overflowed);
}
