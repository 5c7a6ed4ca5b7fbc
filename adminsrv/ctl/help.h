/* The help, written from the tables of commands. */
#pragma once

#include "adminsrv/ctl/base/command.h"

/* Help on the command; without one, on the group that the first operand names, or on all. */
void ctl_print_help(const struct ctl_call *call);
