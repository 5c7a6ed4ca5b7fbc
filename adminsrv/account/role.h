/* What a caller is, and the least that a route asks for. Each may do all that those before it may.
 */
#pragma once

#include "proto-ipc/model/access/admin.h"

enum adm_role {
    ADM_ROLE_ANYONE,
    ADM_ROLE_METRICS,  /* reads /metrics */
    ADM_ROLE_NEWCOMER, /* of routes only: one's own account, even with the default password */
    ADM_ROLE_VIEWER,   /* reads all but secrets */
    ADM_ROLE_OPERATOR, /* acts on clients and messages, but changes no rights or settings */
    ADM_ROLE_ADMIN,
};

enum adm_role adm_role_of(enum admin_role stored);
const char *adm_role_name(enum adm_role role);
