/* Who makes a request, and how they proved it. */
#pragma once

#include <stdbool.h>

#include "adminsrv/account/role.h"
#include "common/base/address.h"

enum adm_way { ADM_WAY_NONE, ADM_WAY_COOKIE, ADM_WAY_TOKEN, ADM_WAY_CTL };

struct adm_caller {
    enum adm_way way;
    enum adm_role role;
    bool listed;            /* one of `admins`, and not the administrator of config.json */
    char name[272];         /* as events show it: the administrator's name, "token:NAME" or "ctl" */
    const char *credential; /* the cookie's value or the token; NULL for the other ways */
    bool has_address;       /* false on the ctl socket */
    struct address address; /* the real one, after web.trustedProxies */
    bool local;             /* on this machine, with no sign of a proxy or a foreign page */
    bool secure;            /* the browser speaks TLS, to us or to a trusted proxy */
};
