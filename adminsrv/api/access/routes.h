/* The routes for who may come in: users, groups, bans, administrators and tokens. */
#pragma once

#include "adminsrv/http/route.h"

extern const struct adm_route adm_admins_routes[];
extern const struct adm_route adm_bans_routes[];
extern const struct adm_route adm_deleted_users_routes[];
extern const struct adm_route adm_groups_routes[];
extern const struct adm_route adm_login_routes[];
extern const struct adm_route adm_tokens_routes[];
extern const struct adm_route adm_users_routes[];
