/* Keeps what the provision files declare as they declare it. */
#pragma once

#include "adminsrv/state/change.h"

/* Refuses a change to a provisioned entry. adm_state_change() does this for every change but those
 * of provisioning itself, so no route has to. */
bool adm_guard_check(const struct adm_change *change, struct fault *fault);
