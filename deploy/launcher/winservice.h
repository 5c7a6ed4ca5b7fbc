/* The Windows service: the -service commands, and the launcher as the service manager runs it. */
#pragma once

#include "common/config/flags.h"
#include "common/platform/windows.h"

/* The launcher kills a daemon that has not stopped after 30 s. */
enum { WINSERVICE_STOP_MS = 35000 };

/* Serves `-service action`, whose other flags are in argv. Returns the exit status. */
int winservice_main(const char *action, int argc, char **argv);

/* Registers the service to run this program with these flags, and gives its account their files. */
bool winservice_install(SC_HANDLE manager, const struct flags *flags, struct fault *fault);
/* Creates what is missing. Fails on a directory or a config.json that another user owns. */
bool winservice_provide_files(const char *program, const struct config *config,
                              struct fault *fault);

/* `-service protect`, for the installer: closes the directory of config.json to ordinary users. One
 * that has been closed before keeps the rights that it has been given since. */
bool winservice_protect(const char *config_path, struct fault *fault);

/* `-service run`, which only the service manager may use. Returns when the service has stopped. */
bool winservice_run(const struct flags *flags, int argc, char **argv, struct fault *fault);

/* The log lies beside config.json: nothing else is known when that file is what is wrong. The
 * result is released with free(). */
char *winservice_log_path(const struct flags *flags);
/* Sends the standard output and error of this process, and so of its children, to the log. */
bool winservice_log_open(const char *path, struct fault *fault);
/* Once the children have ended. Returns the last lines written, to be released with free(). */
char *winservice_log_close(void);
