/* The variables that stand for the keys of config.json. */
#pragma once

#include "common/schema/field.h"

#define ENVIRONMENT_CONFIG "ELXMQTT_CONFIG"
#define ENVIRONMENT_LAUNCHER_PIPE "ELXMQTT_LAUNCHER_FD"

/* These two return a text to release with free(), without the line break that `echo` or an editor
 * leaves at its end. */

/* NULL if the variable is not set. */
char *environment_get(const char *name);
/* The value that a secret's file holds. An empty one is a fault. */
char *environment_read_file(const char *path, struct fault *fault);

/* Reads the variable of a row of config_schema, or the file that NAME_FILE names. *name is the one
 * that is set, or NULL for neither; the caller releases it and *value, even on failure. */
bool environment_read_field(const struct field *field, char **name, struct json_object **value,
                            struct fault *fault);
/* Refuses an ELXMQTT_ variable that nothing reads: the default would silently stay in force. */
bool environment_check_names(struct fault *fault);
