/* The hashes of a declaration's plain passwords. A new hash would disconnect its user, so the
 * stored one is kept for as long as it fits. */
#pragma once

#include <stdatomic.h>

#include "adminsrv/provision/declaration.h"
#include "adminsrv/state/state.h"

/* Gives each entry with a plain password its hash. That takes 0.1 s for each one that is not in
 * *known, an object that starts as NULL and that the caller keeps for the next call. Returns false
 * only once stopping is set. */
bool adm_hashes_fill(struct json_object **known, struct adm_declaration *declaration,
                     struct adm_state *state, const atomic_bool *stopping);
