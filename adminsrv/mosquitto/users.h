/* Lays the users, groups and shared rules that were read over those that are here. */
#pragma once

#include "adminsrv/mosquitto/mosquitto.h"

typedef void adm_mosq_effect_fn(struct mosq_import *import, enum adm_effect effect,
                                struct bytes name);

/* Also sets the groups. Tells count what became of each user. */
bool adm_mosq_import_users(struct mosq_import *import, struct adm_change *change,
                           adm_mosq_effect_fn *count, struct fault *fault);
/* Sets anonymousAcl and sharedAcl in settings, which is settings.broker as it is stored. */
void adm_mosq_import_rule_lists(struct mosq_import *import, const struct adm_change *change,
                                struct json_object *settings);
