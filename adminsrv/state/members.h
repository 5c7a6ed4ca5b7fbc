/* Which users are in which groups. */
#pragma once

#include "adminsrv/state/change.h"
#include "common/access/groups.h"

/* Refuses a change that puts a user in a group that does not exist, or removes a group that a user
 * is still in or that may restrict a token. adm_state_change() does this for every change. */
bool adm_members_check(const struct adm_change *change, struct fault *fault);

/* How many users each of the document's groups has, in their order. table is of those groups.
 * Released with free(). */
size_t *adm_members_count(const struct document *document, const struct group_table *table);
