/* The order in which a client's rights are read: its own, its groups' as it names them, and then
 * those that all share. */
#pragma once

#include "common/access/groups.h"
#include "common/access/rights.h"

/* Starts zeroed, but for the subject. */
struct subject_walk {
    const struct acl_subject *subject;
    size_t step;
    const struct acl *list;    /* the rules that it has come to */
    const struct group *group; /* whose they are, or NULL */
    /* A group that should be there is not. It may have denied what comes after it, so the walk has
     * ended early. */
    struct bytes missing_group;
};

/* False at the end. */
static inline bool subject_walk_next(struct subject_walk *walk)
{
    const struct acl_subject *subject = walk->subject;
    size_t group_count = rights_group_count(subject->rights);
    walk->group = NULL;
    while (walk->step > 0 && walk->step <= group_count) {
        struct bytes name = rights_group(subject->rights, walk->step++ - 1);
        walk->group = group_table_find(subject->groups, name);
        if (walk->group) {
            walk->list = walk->group->acl;
            return true;
        }
        if (!subject->rights->skips_unknown_groups) {
            walk->missing_group = name;
            return false;
        }
    }
    walk->list = walk->step ? subject->shared : subject->own;
    return walk->step++ <= group_count + 1;
}
