/* Deciding who gets in without a login. Mosquitto says that for each listener; here it holds on all
 * of them, for the clients from some networks. Nobody is admitted whom Mosquitto kept out. */
#pragma once

#include "adminsrv/mosquitto/logins.h"

/* Each listener's member `anonymous` is final. line is the last that had a say in it. */
void adm_mosq_decide_anonymous(struct mosq_import *import, const struct mosq_logins *logins,
                               const struct mosq_listener *listeners, size_t count,
                               const struct mosq_line *line);
