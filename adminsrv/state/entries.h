/* A section's JSON seen as named entries, the units that a provision file declares:
 *
 *     a list whose items have a key (bridges, tokens)    each item, under its key
 *     an object of settings                              each setting
 *     a list where order counts (rules), and mqttAuth    one entry, ADM_WHOLE
 */
#pragma once

#include "proto-ipc/model/section.h"

#define ADM_WHOLE "*"

enum adm_shape { ADM_SHAPE_ITEMS, ADM_SHAPE_SETTINGS, ADM_SHAPE_WHOLE };

enum adm_shape adm_entries_shape(enum section section);
/* Each takes its argument and returns the other form. Entries keep their order. A section without
 * its ADM_WHOLE joins to NULL, which stands for its default. */
struct json_object *adm_entries_split(enum section section, struct json_object *json);
struct json_object *adm_entries_join(enum section section, struct json_object *entries);
