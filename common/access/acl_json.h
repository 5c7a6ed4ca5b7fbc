/* ACLs as JSON. */
#pragma once

#include "common/access/acl.h"

struct json_object;

/* Reads one {filter, access, allow}, and borrows its filter. A fault reads "access: ...". */
bool acl_rule_from_json(struct json_object *object, struct acl_rule *out, struct fault *fault);
/* Reads an array of {filter, access, allow}; a fault names the place as "[2].filter: ...". */
bool acl_from_json(struct json_object *rules, struct acl **out, struct fault *fault);
/* The caller owns the results. */
struct json_object *acl_to_json(const struct acl *acl);
struct json_object *acl_rule_to_json(const struct acl *acl, size_t index);

/* Text that acl_deserialize() turns back into an equal list, for any list at all, those of
 * outside sources and superusers included. Released with free(). */
char *acl_serialize(const struct acl *acl);
bool acl_deserialize(struct bytes text, struct acl **out);
