/* Edits to an ordered list of rules, whose positions people count from 1. */
#pragma once

#include "adminsrv/ctl/base/command.h"

/* Changes rules in place. It runs again, on the newer list, if another edit came between. */
typedef bool ctl_edit_fn(struct ctl_call *call, struct json_object *rules);

/* Takes rule, and puts it where --at says, or last. */
bool ctl_ordered_insert(struct ctl_call *call, struct json_object *rules, struct json_object *rule);
/* Removes the rule at the position that the last operand gives. */
bool ctl_ordered_remove(struct ctl_call *call, struct json_object *rules);

#define CTL_AT_OPTION "--at N", CTL_NUMBER, NULL, "its position, from 1 (default: last)"
