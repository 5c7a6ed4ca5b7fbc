/* mqttAuth.sql: logins in a MySQL or MariaDB database. */
#pragma once

#include "common/schema/schema.h"

extern const struct schema auth_sql_schema; /* of struct auth_config */
