/* Groups: named rules and client id patterns, which users share by naming them in their rights. */
#pragma once

#include "common/access/acl.h"
#include "common/containers/text_list.h"

struct group {
    char *name;
    struct acl *acl;
    struct text_list client_ids;
};

/* No two have the same name. */
struct groups {
    struct group *items;
    size_t count;
};

/* Finds groups by name. A zeroed one is empty. */
struct group_table {
    struct group_slot {
        struct bytes name;
        const struct group *group; /* NULL in a free slot */
    } * slots;
    size_t mask;
};

/* Borrows the groups. */
void group_table_init(struct group_table *table, const struct groups *groups);
void group_table_deinit(struct group_table *table);
/* NULL if there is none. table may be NULL. */
const struct group *group_table_find(const struct group_table *table, struct bytes name);
