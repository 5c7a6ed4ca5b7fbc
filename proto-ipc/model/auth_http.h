/* mqttAuth.http: logins that a web service decides. */
#pragma once

#include "common/schema/schema.h"

extern const struct schema auth_http_schema; /* of struct auth_config */

/* A fault does not name the field, or quote the address. */
bool auth_http_check_url(const char *url, struct fault *fault);
