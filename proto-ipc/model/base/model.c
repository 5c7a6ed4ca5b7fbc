#include "proto-ipc/model/base/model.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "common/base/mem.h"

struct counted {
    atomic_size_t references;
    void (*deinit)(void *model); /* or, for what was read by a schema: */
    void (*deinit_by)(const struct schema *schema, void *model);
    const struct schema *schema;
    max_align_t model[];
};

static struct counted *counted_of(const void *model)
{
    return CONTAINER_OF(model, struct counted, model);
}

void *model_new(size_t size, void (*deinit)(void *model))
{
    struct counted *counted = mem_zalloc(sizeof *counted + size);
    atomic_init(&counted->references, 1);
    counted->deinit = deinit;
    return counted->model;
}

static void *model_of(const struct schema *schema, size_t size,
                      void (*deinit_by)(const struct schema *, void *))
{
    void *model = model_new(size, NULL);
    counted_of(model)->schema = schema;
    counted_of(model)->deinit_by = deinit_by;
    return model;
}

const void *model_read(const struct schema *schema, struct json_object *object, struct fault *fault)
{
    void *model = model_of(schema, schema->size, schema_deinit);
    if (schema_read(schema, object, model, fault))
        return model;
    model_unref(model);
    return NULL;
}

const void *model_read_list(const struct schema *item, struct json_object *array, size_t max,
                            struct fault *fault)
{
    void *list = model_of(item, sizeof(struct schema_list), schema_deinit_list);
    if (schema_read_list(item, array, max, list, fault))
        return list;
    model_unref(list);
    return NULL;
}

const void *model_ref(const void *model)
{
    if (model)
        atomic_fetch_add(&counted_of(model)->references, 1);
    return model;
}

void model_unref(const void *model)
{
    if (!model || atomic_fetch_sub(&counted_of(model)->references, 1) > 1)
        return;
    struct counted *counted = counted_of(model);
    if (counted->deinit_by)
        counted->deinit_by(counted->schema, counted->model);
    else if (counted->deinit)
        counted->deinit(counted->model);
    free(counted);
}
