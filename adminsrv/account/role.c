#include "adminsrv/account/role.h"

enum adm_role adm_role_of(enum admin_role stored)
{
    static const enum adm_role roles[] = {
        [ADMIN_ROLE_METRICS] = ADM_ROLE_METRICS,
        [ADMIN_ROLE_VIEWER] = ADM_ROLE_VIEWER,
        [ADMIN_ROLE_OPERATOR] = ADM_ROLE_OPERATOR,
        [ADMIN_ROLE_ADMIN] = ADM_ROLE_ADMIN,
    };
    return roles[stored];
}

const char *adm_role_name(enum adm_role role)
{
    static const char *const names[] = {
        [ADM_ROLE_ANYONE] = "anyone",     [ADM_ROLE_METRICS] = "metrics",
        [ADM_ROLE_NEWCOMER] = "newcomer", [ADM_ROLE_VIEWER] = "viewer",
        [ADM_ROLE_OPERATOR] = "operator", [ADM_ROLE_ADMIN] = "admin",
    };
    return names[role];
}
