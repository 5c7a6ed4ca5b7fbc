/* The routes for backups, export and import. */
#pragma once

#include "adminsrv/http/route.h"

extern const struct adm_route adm_backup_routes[];
extern const struct adm_route adm_mosquitto_routes[];
extern const struct adm_route adm_transfer_routes[];
extern const struct adm_route adm_user_import_routes[];
