/* Reads Mosquitto's password file into import->accounts. */
#pragma once

#include "adminsrv/mosquitto/mosquitto.h"

void adm_mosq_read_passwords(struct mosq_import *import);
