/* Reads Mosquitto's files for `import mosquitto`. adminsrv parses them. */
#pragma once

#include "adminsrv/ctl/base/command.h"

/* Fills body with the text of the configuration that the first operand names and of the files
 * that it leads to, and paths with where those that have a key of their own were read. */
bool ctl_mosquitto_gather(struct ctl_call *call, struct json_object *body,
                          struct json_object *paths);
