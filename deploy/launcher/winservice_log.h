/* The service's log file. */
#pragma once

#include "common/config/flags.h"
#include "common/platform/windows.h"

/* The log lies beside config.json: nothing else is known when that file is what is wrong. The
 * result is released with free(). */
char *winservice_log_path(const struct flags *flags);
/* Sends the standard output and error of this process, and so of its children, to the log. */
bool winservice_log_open(const char *path, struct fault *fault);
/* Once the children have ended. Returns the last lines written, to be released with free(). */
char *winservice_log_close(void);
