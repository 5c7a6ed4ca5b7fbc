/* The command `restore`, which works without adminsrv. */
#pragma once

#include "adminsrv/ctl/base/command.h"

/* Unpacks the backup that the first operand names into the directory that the second does. */
bool ctl_run_restore(struct ctl_call *call);
