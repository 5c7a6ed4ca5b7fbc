/* Keeps the names of deleted users in step with a change. */
#pragma once

#include "adminsrv/state/change.h"
#include "proto-ipc/model/access/deleted_users.h"

/* Adds the names of an imported file to those that are here. */
void adm_deleted_users_merge(struct adm_change *change, const struct deleted_users *given);
/* Remembers the users that the change removes, and forgets the names that have a user after it.
 * adm_state_change() does this for every change. */
void adm_deleted_users_update(struct adm_change *change);
void adm_deleted_users_forget(struct adm_change *change, struct bytes name);
