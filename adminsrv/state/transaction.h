/* Changes users.json together with brokerd. Any thread. Changes take turns, and never hold up
 * readers. */
#pragma once

#include "adminsrv/state/change.h"
#include "adminsrv/state/state.h"

/* Describes a change with the functions of change.h. Other changes wait meanwhile. In a cluster
 * it is called again whenever another node's change has come first, so it must start afresh. */
typedef bool adm_edit_fn(struct adm_change *change, void *context, struct fault *fault);

/* Blocks. On success the change is on disk and, if brokerd is up, in force; on failure nothing has
 * changed, unless a node of a cluster says that it was cut off meanwhile. */
bool adm_state_change(struct adm_state *state, adm_edit_fn *edit, void *context,
                      struct fault *fault);

/* For this folder only. The caller of each holds `changing`. */

/* Has brokerd read users.json again if it runs another. False if it is down, or could not. */
bool adm_transaction_sync_broker(struct adm_state *state);
/* Records an mqttAuth from config.json, unless it has been recorded before. */
bool adm_transaction_record_config(struct adm_state *state, struct json_object *mqtt_auth,
                                   struct fault *fault);
