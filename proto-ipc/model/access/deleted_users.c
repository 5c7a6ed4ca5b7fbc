#include "proto-ipc/model/access/deleted_users.h"

#include <stdlib.h>

#include "common/base/mem.h"
#include "proto-ipc/model/base/model.h"

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void sort_unique(struct text_list *names)
{
    qsort(names->items, names->count, sizeof *names->items, compare_names);
    size_t kept = 0;
    for (size_t i = 0; i < names->count; i++) {
        if (kept && strcmp(names->items[kept - 1], names->items[i]) == 0)
            free(names->items[i]);
        else
            names->items[kept++] = names->items[i];
    }
    names->count = kept;
}

static bool finish(void *value, struct fault *fault)
{
    struct text_list *names = &((struct deleted_users *)value)->names;
    size_t size = 0;
    sort_unique(names);
    for (size_t i = 0; i < names->count; i++)
        size += strlen(names->items[i]);
    return size <= DELETED_USERS_MAX_BYTES ||
           fault_set(fault, FAULT_INVALID_INPUT, "names: must hold at most %d bytes in all",
                     DELETED_USERS_MAX_BYTES);
}

static const struct field fields[] = {
    { FIELD("names", TEXTS, deleted_users, names), .max = DELETED_USERS_MAX_NAMES },
    { FIELD("overflowed", BOOL, deleted_users, overflowed) },
    { 0 },
};

const struct schema deleted_users_schema = {
    .fields = fields,
    .size = sizeof(struct deleted_users),
    .finish = finish,
};

static int compare_key(const void *key, const void *name)
{
    return bytes_compare(*(const struct bytes *)key, bytes_str(*(char *const *)name));
}

bool deleted_users_has(const struct deleted_users *deleted, struct bytes name)
{
    return deleted && bsearch(&name, deleted->names.items, deleted->names.count,
                              sizeof *deleted->names.items, compare_key);
}

bool deleted_users_cover(const struct deleted_users *deleted, struct bytes name)
{
    return (deleted && deleted->overflowed) || deleted_users_has(deleted, name);
}

static void deinit(void *model)
{
    schema_deinit(&deleted_users_schema, model);
}

const struct deleted_users *deleted_users_new(const struct bytes *names, size_t count,
                                              bool overflowed)
{
    struct deleted_users *deleted = model_new(sizeof *deleted, deinit);
    struct text_list *kept = &deleted->names;
    kept->items = mem_zalloc((count + 1) * sizeof *kept->items);
    size_t room = DELETED_USERS_MAX_BYTES;
    for (size_t i = 0; i < count && i < DELETED_USERS_MAX_NAMES && names[i].len <= room; i++) {
        room -= names[i].len;
        kept->items[kept->count++] = bytes_dup(names[i]);
    }
    deleted->overflowed = overflowed || kept->count < count;
    sort_unique(kept);
    return deleted;
}
