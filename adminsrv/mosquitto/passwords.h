/* Reads Mosquitto's password file into import->accounts. */
#pragma once

#include "adminsrv/mosquitto/mosquitto.h"

/* Also sorts the accounts that were there before. */
void adm_mosq_read_passwords(struct mosq_import *import);
/* NULL for a hash that logins can be checked against. */
const char *adm_mosq_hash_problem(struct bytes hash);
