/* The commands that describe brokerd's listeners and bridges. */
#pragma once

#include "brokerd/control/request/command.h"

bk_command_fn bk_command_listeners;
bk_command_fn bk_command_bridges_status;
