/* The command that tests an authentication source. */
#pragma once

#include "brokerd/control/control.h"

/* args is an mqttAuth object, and may have a trial "login" besides. */
bk_slow_command_fn bk_command_auth_test;
