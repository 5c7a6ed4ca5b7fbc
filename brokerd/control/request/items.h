/* The items of a long reply. Each is printed as it is added, so that answering does not have to
 * print and free a thousand objects in one turn of the loop. */
#pragma once

#include <json-c/json.h>

#include "common/base/buf.h"

/* Zeroed, it is empty. */
struct bk_items {
    struct buf text;
    size_t count;
};

/* Takes item. */
void bk_items_add(struct bk_items *items, struct json_object *item);
/* Empties items into a value that prints as their array, and is good for nothing else. */
struct json_object *bk_items_take(struct bk_items *items);
