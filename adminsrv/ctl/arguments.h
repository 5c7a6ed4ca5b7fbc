/* Parses the command line. */
#pragma once

#include "adminsrv/ctl/base/command.h"

extern const struct ctl_option ctl_global_options[];

/* Fills in command, operands, options and fields, which start empty; operands has room for argc.
 * With --help or --version the command may stay NULL, and operands are not counted. */
bool ctl_parse_arguments(struct ctl_call *call, int argc, char **argv);
