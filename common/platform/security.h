/* Windows only: who may use our files and pipes, and whose we may use. */
#pragma once

#include "common/platform/windows.h"

/* Gives an object to this process's user, the service, the administrators and the system, and to
 * nobody else. It lasts as long as the process. Any thread. */
SECURITY_ATTRIBUTES *windows_private(void);
/* Whether the owner of an object, such as a pipe, is one of those. */
bool windows_owner_is_trusted(HANDLE object);
/* Whether that process runs under this one's account. */
bool windows_is_own_process(DWORD id);
