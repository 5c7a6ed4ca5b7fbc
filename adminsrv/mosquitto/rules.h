/* Mosquitto's rules in our words: JSON arrays of {filter, access, allow}. */
#pragma once

#include "adminsrv/mosquitto/mosquitto.h"

/* Where %u and %c stand for the name and the client id. */
enum mosq_placeholders { MOSQ_NOWHERE, MOSQ_WHOLE_LEVELS, MOSQ_ANYWHERE };

/* access is ACL_READ, ACL_WRITE or both. */
void adm_mosq_add_rule(struct json_object *rules, struct bytes filter,
                       enum mosq_placeholders placeholders, uint8_t access, bool allow);
/* Adds what stands for "every topic". No wildcard covers those that start with '$', so the ones
 * that are known to be in use are spelled out. */
void adm_mosq_add_everything(const struct mosq_import *import, struct json_object *rules,
                             uint8_t access);
/* A new array: the items of imported, and then the others of present, whose number goes to *others.
 * A list that has all the imported ones already keeps its order. */
struct json_object *adm_mosq_merge(struct json_object *imported, struct json_object *present,
                                   size_t *others);
