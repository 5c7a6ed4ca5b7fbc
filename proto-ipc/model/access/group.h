/* Groups of users. The list, a struct groups, is a model (model.h). */
#pragma once

#include "common/access/groups.h"
#include "common/schema/schema.h"

extern const struct schema group_schema;

/* Whether the same groups have the same client id patterns in both. */
bool groups_same_client_ids(const struct groups *a, const struct groups *b);
