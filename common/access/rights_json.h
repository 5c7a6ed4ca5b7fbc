/* Rights as the members "acl", "groups", "attributes" and "clientIds" of a JSON object. A fault
 * reads "groups[2]: ...". Each result is a new reference. */
#pragma once

#include "common/access/rights.h"

struct json_object;

/* A built-in user's. A list that is given replaces that part of *rights, attributes are merged,
 * and the rest stays. The former *rights is released, unless this fails. */
bool rights_read(struct json_object *object, struct rights **rights, struct fault *fault);
/* What an outside source gave: an array of names, and an object of texts. Any may be NULL. */
bool rights_from_source(struct acl *acl, struct json_object *groups, struct json_object *attributes,
                        struct rights **out, struct fault *fault);

/* Sets all four members. */
void rights_write(const struct rights *rights, struct json_object *object);
/* The same, without those that are empty but "acl". */
void rights_write_stored(const struct rights *rights, struct json_object *object);

/* Text that rights_deserialize() turns back into the same rights, for any that an outside source
 * can give. Released with free(). */
char *rights_serialize(const struct rights *rights);
bool rights_deserialize(struct bytes text, struct rights **out);
