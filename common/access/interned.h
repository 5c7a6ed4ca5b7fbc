/* Immutable, counted objects of which equal ones are one: a fleet whose users all have the same
 * rules shares one list, and comparing two is comparing two pointers. Any thread. */
#pragma once

#include <stdbool.h>

#include "common/containers/table.h"

struct interned {
    struct table_node node;
    size_t references;
};

typedef bool interned_equal_fn(const struct interned *a, const struct interned *b);

/* table holds the objects of one kind. Returns a new reference to the one that equals fresh, which
 * the caller then frees, or else to fresh, which was zeroed. */
struct interned *interned_add(struct table *table, struct interned *fresh, uint64_t hash,
                              interned_equal_fn *equal);
void interned_ref(struct interned *object);
/* True if that was the last reference, and the caller is to free the object. */
bool interned_unref(struct table *table, struct interned *object);
