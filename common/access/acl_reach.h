/* Judges a subscription: how much of what its filter matches the client may read. */
#pragma once

#include "common/access/acl.h"

enum acl_reach { ACL_REACH_NONE, ACL_REACH_PART, ACL_REACH_ALL };

/* filter is valid, and without its "$share/group/". Where the answer would take more than a few
 * milliseconds it is ACL_REACH_PART, which is always safe: each delivery is then checked. */
enum acl_reach acl_reach(const struct acl_subject *subject, struct bytes filter, uint8_t qos);
/* The same, as a verdict to show: a rule that makes something readable, or else one that hides it.
 */
struct acl_verdict acl_reach_verdict(const struct acl_subject *subject, struct bytes filter,
                                     uint8_t qos);

/* Whether it may join the shared subscription text, which is valid and starts with "$share/group/".
 * Only rules that start with "$share/" count, and it may unless they deny some part of text. This
 * grants no reading. */
struct acl_verdict acl_join(const struct acl_subject *subject, struct bytes text, uint8_t qos);
