/* What the *_windows.c files share. Text is UTF-8 everywhere but in calls to the system. */
#pragma once

#include <uv.h>

#include "common/base/fault.h"

#define WINDOWS_SERVICE_NAME "ELXMQTTBroker"
/* NT SERVICE\ELXMQTTBroker. Windows derives it from the name, so it is the same everywhere. */
#define WINDOWS_SERVICE_SID "S-1-5-80-953482442-3717703429-650326780-382820071-1985567509"
#define WINDOWS_PIPE_PREFIX "\\\\.\\pipe\\"
