/* The launcher as the service manager runs it. */
#pragma once

#include "common/config/flags.h"
#include "common/platform/windows.h"

/* The launcher kills a daemon that has not stopped after 30 s. */
enum { WINSERVICE_STOP_MS = 35000 };

/* `-service run`, which only the service manager may use. Returns when the service has stopped. */
bool winservice_run(const struct flags *flags, int argc, char **argv, struct fault *fault);
