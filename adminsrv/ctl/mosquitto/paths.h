/* Where the paths of a mosquitto.conf, the first operand, lead on this machine. */
#pragma once

#include "adminsrv/ctl/base/command.h"

/* Checks the form of each --relocate FROM=TO. */
bool ctl_mosquitto_check_relocations(struct ctl_call *call);
/* An absolute path, released with free(). */
char *ctl_mosquitto_locate(const struct ctl_call *call, const char *path);
/* Does that to the certificates in the report's configJson, and warns of those that are missing. */
void ctl_mosquitto_locate_certificates(const struct ctl_call *call, struct json_object *report);
