/* Reads the "acls" of one role of dynamic-security.json. */
#pragma once

#include "adminsrv/mosquitto/roles.h"

/* out borrows from role. place says where the role stands, for the report. */
void adm_mosq_read_role_acls(struct mosq_import *import, const struct mosq_line *place,
                             struct json_object *role, struct mosq_role *out);
