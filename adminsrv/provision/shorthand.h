/* What an item of a provision file may give in place of the fields that the API makes itself: a
 * plain "password" or "token", and no "id". */
#pragma once

#include "common/schema/schema.h"

/* Turns item into its stored form; schema is NULL for a user. A plain password is moved to
 * *password, which the caller frees, and a hash that nothing matches takes its place. */
bool adm_shorthand_expand(const struct schema *schema, struct json_object *item, char **password,
                          struct fault *fault);
