/* What a move from another broker brings: many retained messages, or sessions, for one commit. An
 * item that is refused does not stop the others. */
#pragma once

#include "brokerd/control/request/command.h"

bk_slow_command_fn bk_command_retained_import;
bk_slow_command_fn bk_command_sessions_import;
