/* mqttAuth: where brokerd looks up logins. The object is stored as it was given; it may keep the
 * sections of sources that are not in use, and only those in use have to be complete. */
#pragma once

#include "common/base/fault.h"
#include "proto-ipc/model/auth/auth_config.h"

/* The backend, and a row for each source whose item is the table of its section. */
extern const struct schema auth_schema;

/* NULL reads as the built-in users. A fault names the place, as "sql.dsn: ...". */
const struct auth_config *auth_config_from_json(struct json_object *object, struct fault *fault);
bool auth_config_equal(const struct auth_config *a, const struct auth_config *b);
/* The sources in use, in order, and then NULL. Unless config is a chain, it is the only one. */
const struct auth_config *auth_config_source(const struct auth_config *config, size_t index);
bool auth_config_uses(const struct auth_config *config, enum auth_backend backend);
const char *auth_backend_name(enum auth_backend backend);
/* timeoutSeconds and cacheSeconds, as "sql" and "http" have them unless they say otherwise. */
struct json_object *auth_timing_defaults(void);
