/* The commands about the messages that a sink has set aside. */
#pragma once

#include "brokerd/control/request/command.h"

bk_slow_command_fn bk_command_aside_list;
bk_slow_command_fn bk_command_aside_retry;
bk_slow_command_fn bk_command_aside_delete;
