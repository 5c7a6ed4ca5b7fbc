/* The names of users that were deleted. A certificate whose name has no user may log in, so
 * without these, deleting a user would leave its certificate working. A model (model.h). */
#pragma once

#include "common/schema/schema.h"

/* The list is sent to brokerd whole. Even with every byte escaped, it fits one message. */
enum { DELETED_USERS_MAX_NAMES = 100000, DELETED_USERS_MAX_BYTES = 8 << 20 };

struct deleted_users {
    struct text_list names; /* in the order of their bytes, each once */
    bool overflowed;        /* a name did not fit, so any name may be a deleted user's */
};

extern const struct schema deleted_users_schema;

/* Accepts NULL. */
bool deleted_users_has(const struct deleted_users *deleted, struct bytes name);
/* Whether a certificate of this name, which has no user, must be refused. Accepts NULL. */
bool deleted_users_cover(const struct deleted_users *deleted, struct bytes name);
/* A new model of copies of names. Those that do not fit, the last ones, make it overflowed. */
const struct deleted_users *deleted_users_new(const struct bytes *names, size_t count,
                                              bool overflowed);
