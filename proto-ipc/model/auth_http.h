/* mqttAuth.http: logins that a web service decides. */
#pragma once

#include "common/schema/schema.h"

extern const struct schema auth_http_schema; /* of struct auth_config */
