/* A model is the checked, parsed form of one section of users.json. It is immutable and counted,
 * so any thread may keep it. Its texts are never NULL: an absent one is "". */
#pragma once

#include <stddef.h>

/* Zeroed, with one reference. deinit releases what it points to. */
void *model_new(size_t size, void (*deinit)(void *model));
/* Both accept NULL. */
const void *model_ref(const void *model);
void model_unref(const void *model);
