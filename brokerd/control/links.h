/* The commands that describe brokerd's listeners and bridges. */
#pragma once

#include "brokerd/control/control.h"

bk_command_fn bk_command_listeners;
bk_command_fn bk_command_bridges_status;
