/* The service's files, and who may use them. */
#pragma once

#include "common/config/flags.h"
#include "common/platform/windows.h"

/* Creates what is missing. Fails on a directory or a config.json that another user owns. */
bool winservice_provide_files(const char *program, const struct config *config,
                              struct fault *fault);

/* `-service protect`, for the installer: closes the directory of config.json to ordinary users. One
 * that has been closed before keeps the rights that it has been given since. */
bool winservice_protect(const char *config_path, struct fault *fault);
