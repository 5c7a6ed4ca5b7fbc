/* What would become of a publish or a subscription. The answer comes from the functions that judge
 * real traffic; this file only works out who is asking, and puts their verdict into words. */
#pragma once

#include "brokerd/control/request/command.h"

bk_command_fn bk_command_explain;
