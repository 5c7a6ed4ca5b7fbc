#pragma once

#include "brokerd/control/request/command.h"

bk_command_fn bk_command_sinks_status;
