/* Between the two forms of an object whose schema keeps choices: the stored one, which has only
 * the values that were chosen, and the one that the API shows. */
#pragma once

#include "common/schema/schema.h"

/* A copy of stored (NULL for a new object) with the defaults of what it lacks. */
struct json_object *chosen_with_defaults(const struct schema *schema, struct json_object *stored);
/* A patch that names every field is a reply sent back, whose defaults nobody chose. Deletes those
 * from it, except where stored (NULL for a new object) has a choice. Any other patch stays whole.
 */
void chosen_drop_echoed_defaults(const struct schema *schema, struct json_object *stored,
                                 struct json_object *patch);
