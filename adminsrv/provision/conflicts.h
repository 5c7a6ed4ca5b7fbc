/* The checks of a declaration that no file can pass alone. */
#pragma once

#include "adminsrv/provision/declaration.h"
#include "adminsrv/state/change.h"

struct config;

/* change is what adm_apply_declaration() described. A fault names the file and the line. */
bool adm_conflicts_check(const struct adm_declaration *declaration, const struct adm_change *change,
                         const struct config *config, struct fault *fault);
