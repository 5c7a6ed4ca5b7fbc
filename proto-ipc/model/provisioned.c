#include "proto-ipc/model/provisioned.h"

#include <stdlib.h>

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static bool finish(void *value, struct fault *fault)
{
    (void)fault;
    struct text_list *names = &((struct provisioned_part *)value)->names;
    qsort(names->items, names->count, sizeof *names->items, compare_names);
    return true;
}

static const struct field fields[] = {
    { FIELD("part", LINE, provisioned_part, path), .required = true, .min = 1, .max = 64 },
    { FIELD("names", TEXTS, provisioned_part, names), .max = UINT32_MAX },
    { FIELD("dropped", TEXTS, provisioned_part, dropped), .max = UINT32_MAX },
    { 0 },
};

const struct schema provisioned_schema = {
    .fields = fields,
    .size = sizeof(struct provisioned_part),
    .finish = finish,
    .unique = "part",
};

const struct provisioned_part *provisioned_find(const struct provisioned *all, const char *path)
{
    for (size_t i = 0; i < all->count; i++) {
        if (strcmp(all->items[i].path, path) == 0)
            return &all->items[i];
    }
    return NULL;
}

bool provisioned_has(const struct provisioned_part *part, const char *name)
{
    return part && bsearch(&name, part->names.items, part->names.count, sizeof name, compare_names);
}
