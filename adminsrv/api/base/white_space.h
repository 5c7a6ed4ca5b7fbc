/* A name or filter that is pasted with white space around it looks right and matches nothing. The
 * API refuses new ones. Files and imports are not held to this, so what is stored stays usable. */
#pragma once

#include "common/text/jsonx.h"

/* The fault does not name the field. */
bool adm_check_trimmed(struct bytes text, struct fault *fault);
/* Checks every name and filter within body, at any depth, except those that stored (NULL for
 * something new) already has under the same key. The fault starts with the field's path. */
bool adm_check_new_names(struct json_object *body, struct json_object *stored, struct fault *fault);
