/* Whether a client may read or write one topic. */
#pragma once

#include "common/access/acl.h"

/* Runs for every publish: allocates nothing. */
struct acl_verdict acl_check(const struct acl_subject *subject, const struct acl_request *request);
