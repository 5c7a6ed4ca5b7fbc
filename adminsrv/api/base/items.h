/* The items of a list in users.json, as an import tells them apart and merges them. */
#pragma once

#include "proto-ipc/model/section.h"

/* Returns an object of items by their keys, in their order. A rule has no name, so its key is what
 * it matches: an edited rule is still the same one. Only a second with that key gets a number. */
struct json_object *adm_items_by_key(enum section section, struct json_object *items);
/* Whether only the first item that matches a topic applies. */
bool adm_items_ordered(enum section section);
/* Each of given replaces the item with its key, or is added where it will apply. */
void adm_items_merge(enum section section, struct json_object *items, struct json_object *given);
