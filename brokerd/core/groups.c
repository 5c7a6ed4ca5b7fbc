#include "brokerd/core/groups.h"

#include "brokerd/core/layers.h"
#include "brokerd/core/session/subscription.h"
#include "common/access/client_ids.h"
#include "proto-ipc/model/base/model.h"

static void each_pattern(struct bk_base *base, const struct user *user, client_ids_visit_fn *visit)
{
    struct acl_subject subject = { .username = user->name,
                                   .rights = user->rights,
                                   .groups = &base->groups_by_name };
    client_ids_each(&subject, visit, &base->ids_of_users);
}

static void reserve(const struct user *user, void *base)
{
    each_pattern(base, user, reserved_ids_add);
}

static void release(const struct user *user, void *base)
{
    each_pattern(base, user, reserved_ids_remove);
}

void bk_core_reserve_ids(struct bk_core *core, const struct user_set *added)
{
    user_set_each(added, reserve, &core->base);
}

void bk_core_release_ids(struct bk_core *core, const struct user_set *gone)
{
    user_set_each(gone, release, &core->base);
}

/* A pattern without placeholders holds even if the group's members all come from outside. */
static void reserve_for_groups(struct bk_base *base)
{
    for (size_t i = 0; i < base->groups->count; i++) {
        const struct text_list *patterns = &base->groups->items[i].client_ids;
        for (size_t n = 0; n < patterns->count; n++)
            reserved_ids_add(bytes_str(patterns->items[n]), &(struct acl_subject){ 0 },
                             &base->ids_of_groups);
    }
}

void bk_core_set_groups(struct bk_core *core, const struct groups *groups,
                        const struct user_set *users)
{
    struct bk_base *base = &core->base;
    const struct groups *old = base->groups;
    base->groups = model_ref(groups);
    group_table_deinit(&base->groups_by_name);
    group_table_init(&base->groups_by_name, groups);
    bk_subscription_forget_rights(&core->sessions);
    if (!old || !groups_same_client_ids(old, groups)) {
        reserved_ids_deinit(&base->ids_of_users);
        reserved_ids_deinit(&base->ids_of_groups);
        bk_core_reserve_ids(core, users);
        reserve_for_groups(base);
    }
    model_unref(old);
}

const struct group_table *bk_core_groups(const struct bk_core *core)
{
    return &core->base.groups_by_name;
}
