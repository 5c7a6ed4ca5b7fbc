/* Finds the ctl socket. */
#pragma once

#include "adminsrv/ctl/base/command.h"

/* A path to connect to, released with free(); NULL on failure. */
char *ctl_locate_socket(struct ctl_call *call);
