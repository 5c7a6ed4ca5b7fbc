/* Any token may name any group, and a name that is unknown is passed over. So taking a group away
 * frees tokens of its deny rules and client ids. To notice when that is done by hand, users.json
 * names such groups a second time. */
#pragma once

#include "common/access/groups.h"
#include "proto-ipc/model/section.h"

#define TOKEN_GROUPS_KEY "restrictingGroups"

/* A new array with the names of the groups that restrict tokens; NULL if there are none. */
struct json_object *token_groups_list(const struct auth_section *auth, const struct groups *groups);
/* Whether each of names, which may be NULL, is in groups. */
bool token_groups_check(struct json_object *names, const struct groups *groups,
                        struct fault *fault);
