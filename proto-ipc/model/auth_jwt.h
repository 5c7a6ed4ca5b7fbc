/* mqttAuth.jwt: logins with a JSON Web Token. */
#pragma once

#include "common/schema/schema.h"

extern const struct schema auth_jwt_schema; /* of struct auth_config */
