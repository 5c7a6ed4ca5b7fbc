/* The administrator's publish, which takes the path of any client's with every right. */
#pragma once

#include "brokerd/control/request/command.h"

bk_slow_command_fn bk_command_publish;
bk_slow_command_fn bk_command_retained_import;
