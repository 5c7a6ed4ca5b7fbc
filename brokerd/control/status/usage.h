/* usage and losses.clear: how full the broker is, who fills it, and who has lost messages. */
#pragma once

#include "brokerd/control/request/command.h"

bk_command_fn bk_command_usage;
void bk_command_losses_clear(struct bk_broker *broker, struct json_object *args,
                             struct ipc_call *call);
