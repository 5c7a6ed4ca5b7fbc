/* The -service commands, which manage the Windows service. */
#pragma once

#include "common/platform/windows.h"

/* Serves `-service action`, whose other flags are in argv. Returns the exit status. */
int winservice_main(const char *action, int argc, char **argv);
