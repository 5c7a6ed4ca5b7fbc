/* The table of config.json's keys. */
#pragma once

#include "common/schema/schema.h"

/* Of struct config. A key is a whole path, such as "mqtt.tcp", so one loop visits them all. */
extern const struct schema config_schema;

/* char *: a text that config.c then makes an absolute path. */
extern const struct field_type FIELD_PATH;

/* Whether its value is never shown, and never empty in a variable. */
bool config_key_is_secret(const struct field *field);
