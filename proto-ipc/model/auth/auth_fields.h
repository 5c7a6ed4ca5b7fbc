/* What the tables of the login sources share. Each table fills in a struct auth_config. */
#pragma once

#include "common/schema/schema.h"
#include "proto-ipc/model/auth/auth_config.h"

enum { AUTH_DEFAULT_TIMEOUT_S = 5, AUTH_MAX_CACHE_S = 86400 };

extern const struct field_type FIELD_STRING;  /* char *: of any length; NULL if absent */
extern const struct field_type FIELD_NAME;    /* const char *: one of choices */
extern const struct field_type FIELD_PAIRS;   /* struct auth_pairs, from an object */
extern const struct field_type FIELD_TIMEOUT; /* uint32_t milliseconds, from seconds */

#define AUTH_FIELD(key, type, member) FIELD(key, type, auth_config, member)
/* The two rows of a source that asks a server. */
#define AUTH_CACHE_FIELD AUTH_FIELD("cacheSeconds", NUMBER, cache_s), .max = AUTH_MAX_CACHE_S
#define AUTH_TIMEOUT_FIELD AUTH_FIELD("timeoutSeconds", TIMEOUT, timeout_ms)
