/* The command that tests an authentication source. */
#pragma once

#include "brokerd/control/request/command.h"

/* args is an mqttAuth object, and may have a trial "login" besides. */
bk_slow_command_fn bk_command_auth_test;
