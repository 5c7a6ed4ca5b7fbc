/* What the provision files declared when they were last applied. The list is a model (model.h). */
#pragma once

#include "common/schema/schema.h"

#define PROVISIONED_USERS "users"

struct provisioned_part {
    char *path;               /* a section's, or PROVISIONED_USERS */
    struct text_list names;   /* of its entries, sorted */
    struct text_list dropped; /* once declared, then disabled, and not yet pruned */
};

struct provisioned {
    struct provisioned_part *items;
    size_t count;
};

extern const struct schema provisioned_schema;

/* NULL where nothing of that part is or was declared. */
const struct provisioned_part *provisioned_find(const struct provisioned *all, const char *path);
/* Accepts a NULL part. */
bool provisioned_has(const struct provisioned_part *part, const char *name);
