/* Trying a bridge's settings. */
#pragma once

#include "brokerd/control/request/command.h"

bk_slow_command_fn bk_command_bridges_test;
