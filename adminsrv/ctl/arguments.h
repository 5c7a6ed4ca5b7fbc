/* The command line, and the help that describes it. */
#pragma once

#include "adminsrv/ctl/command.h"

extern const struct ctl_option ctl_global_options[];

/* Fills in command, operands, options and fields, which start empty; operands has room for argc.
 * With --help or --version the command may stay NULL, and operands are not counted. */
bool ctl_parse_arguments(struct ctl_call *call, int argc, char **argv);

/* Help on the command; without one, on the group that the first operand names, or on all. */
void ctl_print_help(const struct ctl_call *call);
