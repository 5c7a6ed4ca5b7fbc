#include "brokerd/auth/source/priority.h"

#include <windows.h>

void bk_lower_thread_priority(void)
{
    SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_BELOW_NORMAL);
}
