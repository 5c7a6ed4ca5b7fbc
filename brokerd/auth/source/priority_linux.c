#include "brokerd/auth/source/priority.h"

#include <sys/resource.h>

/* About a third of a normal thread's share: a broker at full load still lets devices in. */
enum { NICER_BY = 5 };

/* On Linux, unlike in POSIX, the nice value belongs to the thread. */
void bk_lower_thread_priority(void)
{
    (void)setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + NICER_BY);
}
