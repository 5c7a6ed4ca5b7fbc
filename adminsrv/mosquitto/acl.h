/* Reads Mosquitto's ACL file into import->rules, and turns those into our rules. */
#pragma once

#include "adminsrv/mosquitto/mosquitto.h"

void adm_mosq_read_acl(struct mosq_import *import);
/* Our rules (rules.h) for a user's name, for anonymous clients (an empty one), and for everyone.
 * The caller owns them. */
struct json_object *adm_mosq_own_rules(const struct mosq_import *import, struct bytes user);
struct json_object *adm_mosq_shared_rules(const struct mosq_import *import);
