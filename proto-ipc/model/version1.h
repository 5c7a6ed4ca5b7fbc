/* Version 1 of users.json spelled out every default, so it does not say what was chosen. */
#pragma once

#include "common/text/jsonx.h"

/* Takes each value that equals its default of version 1 for not chosen. It becomes null, so that
 * a merge, too, puts back the default. For each that changes thereby, a sentence is added to the
 * array notes. A "${" in a filter, which named no attribute then, is escaped. root is laid out like
 * users.json, and need not be valid. */
void version1_upgrade(struct json_object *root, struct json_object *notes);
/* Whether version1_upgrade() would change this user. */
bool version1_changes_user(struct json_object *user);
