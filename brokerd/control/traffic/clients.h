/* Clients' sessions and their subscriptions, in the order of the client ids. */
#pragma once

#include "brokerd/control/request/command.h"

bk_command_fn bk_command_clients_get;
bk_slow_command_fn bk_command_clients_list;
bk_slow_command_fn bk_command_clients_delete;
bk_slow_command_fn bk_command_subscriptions_list;
