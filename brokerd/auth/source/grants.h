/* What an outside source grants, read from the forms that EMQX uses. Any thread. */
#pragma once

#include "common/access/acl.h"

/* rules is NULL, an object of "pub", "sub" and "all", or a list whose entries are each EMQX's
 * {permission, action, topic or topics, qos, retain} or one of our own. Anything that cannot be
 * read fails the whole, since a deny that was skipped would widen rights. A fault reads
 * "[2].action: ..." or ".pub: ...". */
bool bk_grants_read_rules(struct json_object *rules, struct acl **out, struct fault *fault);

/* True for true and for numbers from 1 up, also when written as strings. */
bool bk_grants_is_superuser(struct json_object *flag);

/* The rights that the members "is_superuser" and "acl" give. A fault reads "acl[2].action: ...". */
bool bk_grants_read(struct json_object *object, struct acl **out, struct fault *fault);

/* Seconds since 1970 as a number or a numeric string, fractions included. A member that is absent
 * leaves *utc_ms alone. */
bool bk_grants_read_time(struct json_object *object, const char *key, int64_t *utc_ms,
                         struct fault *fault);
