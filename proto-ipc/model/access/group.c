#include "proto-ipc/model/access/group.h"

#include "common/access/client_ids.h"
#include "common/access/rights.h"

static const struct field fields[] = {
    { FIELD("name", LINE, group, name), .required = true, .min = 1, .max = GROUP_NAME_MAX_BYTES },
    { FIELD("acl", ACL, group, acl) },
    { FIELD("clientIds", TEXTS, group, client_ids), .max = RIGHTS_MAX_CLIENT_IDS,
      .check = client_ids_check_pattern },
    { 0 },
};

const struct schema group_schema = {
    .fields = fields,
    .size = sizeof(struct group),
    .unique = "name",
};

/* The next group from *index on that has patterns, or NULL. */
static const struct group *next_with_client_ids(const struct groups *groups, size_t *index)
{
    while (*index < groups->count) {
        const struct group *group = &groups->items[(*index)++];
        if (group->client_ids.count)
            return group;
    }
    return NULL;
}

bool groups_same_client_ids(const struct groups *a, const struct groups *b)
{
    for (size_t in_a = 0, in_b = 0;;) {
        const struct group *x = next_with_client_ids(a, &in_a);
        const struct group *y = next_with_client_ids(b, &in_b);
        if (!x || !y)
            return !x && !y;
        if (strcmp(x->name, y->name) != 0 || x->client_ids.count != y->client_ids.count)
            return false;
        for (size_t i = 0; i < x->client_ids.count; i++) {
            if (strcmp(x->client_ids.items[i], y->client_ids.items[i]) != 0)
                return false;
        }
    }
}
