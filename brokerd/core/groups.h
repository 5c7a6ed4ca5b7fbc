/* Groups of users, and the client ids that they and the users reserve. Event-loop thread only. */
#pragma once

#include "proto-ipc/model/access/group.h"
#include "proto-ipc/model/access/user.h"

struct bk_core;

/* Takes a reference to groups, whose rules hold from the next message on. Nobody is disconnected.
 * users are all that there are. */
void bk_core_set_groups(struct bk_core *core, const struct groups *groups,
                        const struct user_set *users);
/* Borrowed until the groups are next set. */
const struct group_table *bk_core_groups(const struct bk_core *core);

/* For a change of users, before any change of groups that comes with it: gone are the users that it
 * removes or replaces. */
void bk_core_reserve_ids(struct bk_core *core, const struct user_set *added);
void bk_core_release_ids(struct bk_core *core, const struct user_set *gone);
