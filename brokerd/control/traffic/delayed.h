/* Delayed messages: listing them, soonest first, and cancelling them. */
#pragma once

#include "brokerd/control/request/command.h"

bk_slow_command_fn bk_command_delayed_list;
bk_slow_command_fn bk_command_delayed_delete;
