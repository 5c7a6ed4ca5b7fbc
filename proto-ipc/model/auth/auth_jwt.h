/* mqttAuth.jwt: logins with a JSON Web Token. */
#pragma once

#include "common/schema/schema.h"

extern const struct schema auth_jwt_schema; /* of struct auth_config */

/* Each ES algorithm has one curve (RFC 7518, 3.4). */
struct auth_curve {
    const char *algorithm;
    const char *name;
    unsigned bits;
};

/* By either of its names; NULL for any other. */
const struct auth_curve *auth_jwt_curve(struct bytes name);
