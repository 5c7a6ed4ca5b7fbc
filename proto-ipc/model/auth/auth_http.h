/* mqttAuth.http: logins that a web service decides. */
#pragma once

#include "common/schema/schema.h"

struct auth_pairs;

extern const struct schema auth_http_schema; /* of struct auth_config */

/* A fault does not name the field, or quote the address. */
bool auth_http_check_url(const char *url, struct fault *fault);
/* A fault reads "headers.NAME: ...". */
bool auth_http_check_headers(const struct auth_pairs *headers, struct fault *fault);
