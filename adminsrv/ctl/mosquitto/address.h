/* Where Mosquitto listens. */
#pragma once

#include "adminsrv/ctl/base/command.h"

/* HOST:PORT from --from, or of the report's listener of this kind, such as "tcp"; NULL if there is
 * neither. Released with free(). */
char *ctl_mosquitto_address(const struct ctl_call *call, struct json_object *report,
                            const char *kind);
/* Once Mosquitto has stopped, this broker may have taken its port. */
bool ctl_mosquitto_is_our_port(struct ctl_call *call, const char *address);
/* Fails if anything but this broker answers on one of Mosquitto's listeners, or if its process is
 * found. */
bool ctl_mosquitto_check_stopped(struct ctl_call *call, struct json_object *report);
