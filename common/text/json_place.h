/* Where things stand in the text of a JSON value, which json-c does not remember. The text must
 * have passed jsonx_parse(). */
#pragma once

#include "common/base/bytes.h"
#include "common/base/fault.h"

/* The line of the value whose path a fault's message starts with, as in "users[2].acl: ...". For a
 * member that is missing, the line of the nearest value around it. */
size_t json_place_line(struct bytes text, const char *message);

/* Of a key that stands twice in one object, json-c silently keeps the last. This fails with the
 * path of the second, and its line in *line. Keys for which may_repeat() is true are let be. */
bool json_place_check_repeats(struct bytes text, bool (*may_repeat)(const char *key), size_t *line,
                              struct fault *fault);
