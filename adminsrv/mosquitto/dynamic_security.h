/* Reads dynamic-security.json into import->accounts, ->groups and ->anonymous_acl. */
#pragma once

#include "adminsrv/mosquitto/mosquitto.h"

/* Fails only if the file as a whole cannot be used. The configuration has been read. */
bool adm_mosq_read_dynamic_security(struct mosq_import *import, struct fault *fault);
