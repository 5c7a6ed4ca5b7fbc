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

/* Reads back what acl_to_json() wrote, with the keys by which an outside source narrows a rule. */
bool acl_from_narrowed_json(struct json_object *rules, struct acl **out, struct fault *fault);
/* Rewrites rules from before there were attributes, so that each "${" still stands for itself.
 * rules need not be valid. */
void acl_escape_attributes(struct json_object *rules);
