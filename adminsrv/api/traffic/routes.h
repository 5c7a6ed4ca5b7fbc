/* The routes for clients and messages. */
#pragma once

#include "adminsrv/http/route.h"

extern const struct adm_route adm_clients_routes[];
extern const struct adm_route adm_history_routes[];
extern const struct adm_route adm_messages_routes[];
extern const struct adm_route adm_presence_routes[];
extern const struct adm_route adm_watch_routes[];
