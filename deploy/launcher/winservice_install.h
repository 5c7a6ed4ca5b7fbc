/* `-service install`. */
#pragma once

#include "common/config/flags.h"
#include "common/platform/windows.h"

/* Registers the service to run this program with these flags, and gives its account their files. */
bool winservice_install(SC_HANDLE manager, const struct flags *flags, struct fault *fault);
