/* Reads Mosquitto's ACL file into import->rules, and turns those into our rules. */
#pragma once

#include "adminsrv/mosquitto/mosquitto.h"

void adm_mosq_read_acl(struct mosq_import *import);
/* Our rules for a user's name, for anonymous clients (an empty one), and for everyone. */
bool adm_mosq_own_rules(const struct mosq_import *import, struct bytes user, struct acl **out,
                        struct fault *fault);
bool adm_mosq_shared_rules(const struct mosq_import *import, struct acl **out, struct fault *fault);
