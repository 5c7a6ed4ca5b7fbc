/* Copies Mosquitto's retained messages to this broker. */
#pragma once

#include "adminsrv/ctl/base/command.h"

/* Copies the retained messages of the Mosquitto that the options, or else the report, point to,
 * and adds the outcome to the report as "retained". False only if adminsrv fails. */
bool ctl_mosquitto_copy_retained(struct ctl_call *call, struct json_object *report);
