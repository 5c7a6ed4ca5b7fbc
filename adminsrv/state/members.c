#include "adminsrv/state/members.h"

#include "common/base/mem.h"
#include "common/text/jsonx.h"
#include "proto-ipc/document/token_groups.h"

struct census {
    const struct adm_change *change;
    struct group_table before;
    struct group_table after;
    const struct user *user; /* the first that is left without one of its groups */
    struct bytes group;
};

/* A file that was edited by hand may lack a group already. That stands in no change's way. */
static bool was_missing(const struct census *census, struct bytes username, struct bytes group)
{
    const struct user *old = user_set_find(&census->change->before->users, username);
    return old && rights_has_group(old->rights, group) && !group_table_find(&census->before, group);
}

static void check_user(const struct user *user, void *context)
{
    struct census *census = context;
    for (size_t i = 0; !census->user && i < rights_group_count(user->rights); i++) {
        census->group = rights_group(user->rights, i);
        if (!group_table_find(&census->after, census->group) &&
            !was_missing(census, user->name, census->group))
            census->user = user;
    }
}

static void check_unless_changed(const struct user *user, void *context)
{
    const struct delta *delta = &((struct census *)context)->change->delta;
    if (!user_set_find(&delta->put, user->name) && !user_set_find(&delta->removed, user->name))
        check_user(user, context);
}

static bool removes_groups(const struct census *census)
{
    const struct groups *groups = census->change->before->sections[SECTION_GROUPS];
    for (size_t i = 0; i < groups->count; i++) {
        if (!group_table_find(&census->after, bytes_str(groups->items[i].name)))
            return true;
    }
    return false;
}

static bool check_tokens(const struct adm_change *change, struct fault *fault)
{
    struct json_object *names = token_groups_list(adm_change_section(change, SECTION_AUTH),
                                                  change->before->sections[SECTION_GROUPS]);
    bool kept = token_groups_check(names, adm_change_section(change, SECTION_GROUPS), fault);
    json_object_put(names);
    return kept || fault_set(fault, FAULT_INVALID_INPUT,
                             "%s; if that is meant, empty the group first", fault->message);
}

bool adm_members_check(const struct adm_change *change, struct fault *fault)
{
    struct census census = { .change = change };
    group_table_init(&census.before, change->before->sections[SECTION_GROUPS]);
    group_table_init(&census.after, adm_change_section(change, SECTION_GROUPS));
    user_set_each(&change->delta.put, check_user, &census);
    bool removes = removes_groups(&census);
    if (removes)
        user_set_each(&change->before->users, check_unless_changed, &census);

    if (census.user && group_table_find(&census.before, census.group))
        fault_format(fault, FAULT_INVALID_INPUT,
                     "the group \"%.*s\" still has members, such as \"%.*s\"; take them out first",
                     BYTES_ARG(census.group), BYTES_ARG(census.user->name));
    else if (census.user)
        fault_format(fault, FAULT_INVALID_INPUT,
                     "groups: there is no group \"%.*s\" for the user \"%.*s\"; create it first",
                     BYTES_ARG(census.group), BYTES_ARG(census.user->name));
    bool valid = !census.user && (!removes || check_tokens(change, fault));
    group_table_deinit(&census.before);
    group_table_deinit(&census.after);
    return valid;
}

struct count {
    const struct group_table *table;
    const struct group *first;
    size_t *members;
};

static void count_user(const struct user *user, void *context)
{
    struct count *count = context;
    for (size_t i = 0; i < rights_group_count(user->rights); i++) {
        const struct group *group = group_table_find(count->table, rights_group(user->rights, i));
        if (group)
            count->members[group - count->first]++;
    }
}

size_t *adm_members_count(const struct document *document, const struct group_table *table)
{
    const struct groups *groups = document->sections[SECTION_GROUPS];
    struct count count = { table, groups->items, mem_zalloc((groups->count + 1) * sizeof(size_t)) };
    user_set_each(&document->users, count_user, &count);
    return count.members;
}
