/* A model is the checked, parsed form of one section of users.json. It is immutable and counted,
 * so any thread may keep it. Its texts are never NULL: an absent one is "". */
#pragma once

#include <stddef.h>

#include "common/schema/schema.h"

/* Zeroed, with one reference. deinit releases what it points to. */
void *model_new(size_t size, void (*deinit)(void *model));
/* schema_read() and schema_read_list() into a new model; NULL on failure. */
const void *model_read(const struct schema *schema, struct json_object *object,
                       struct fault *fault);
const void *model_read_list(const struct schema *item, struct json_object *array, size_t max,
                            struct fault *fault);

/* Both accept NULL. */
const void *model_ref(const void *model);
void model_unref(const void *model);
