/* Trying settings that need not be saved on a sample: the preview shows what would be sent, and the
 * test sends it. */
#pragma once

#include "brokerd/control/request/command.h"

bk_slow_command_fn bk_command_sinks_preview;
bk_slow_command_fn bk_command_sinks_test;
