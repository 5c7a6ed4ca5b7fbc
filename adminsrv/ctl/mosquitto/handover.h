/* Hands the work of Mosquitto's bridges to the imported ones. bridges is the report's list. */
#pragma once

#include "adminsrv/ctl/base/command.h"
#include "adminsrv/ctl/mosquitto/database.h"

/* Returns an object, which the caller owns, that has for each client id of a bridge's own session
 * the item of bridges, or {} for one that an earlier host name has left. An item whose client id
 * was guessed wrongly gets the true one as "clientId". */
struct json_object *ctl_handover_find_sessions(struct json_object *bridges,
                                               const struct ctl_database *database);
/* Sets "started" on each item that this enables. */
bool ctl_handover_enable(struct ctl_call *call, struct json_object *bridges);
