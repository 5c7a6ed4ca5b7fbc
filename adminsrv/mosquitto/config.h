/* Reads mosquitto.conf and the files that it includes. */
#pragma once

#include "adminsrv/mosquitto/mosquitto.h"

void adm_mosq_read_config(struct mosq_import *import);
