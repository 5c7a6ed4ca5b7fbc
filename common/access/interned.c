#include "common/access/interned.h"

#include <stdlib.h>
#include <uv.h>

#include "common/base/mem.h"

/* Guards every table, and every count of references. */
static uv_mutex_t lock;

__attribute__((constructor)) static void init_lock(void)
{
    if (uv_mutex_init(&lock) != 0)
        abort();
}

struct interned *interned_add(struct table *table, struct interned *fresh, uint64_t hash,
                              interned_equal_fn *equal)
{
    uv_mutex_lock(&lock);
    struct table_node *node = table_find(table, hash);
    while (node && !equal(CONTAINER_OF(node, struct interned, node), fresh))
        node = table_find_next(node);
    struct interned *object = node ? CONTAINER_OF(node, struct interned, node) : fresh;
    if (!node)
        table_insert(table, &fresh->node, hash);
    object->references++;
    uv_mutex_unlock(&lock);
    return object;
}

void interned_ref(struct interned *object)
{
    uv_mutex_lock(&lock);
    object->references++;
    uv_mutex_unlock(&lock);
}

bool interned_unref(struct table *table, struct interned *object)
{
    uv_mutex_lock(&lock);
    bool last = --object->references == 0;
    if (last)
        table_remove(table, &object->node);
    uv_mutex_unlock(&lock);
    return last;
}
