#include "brokerd/auth/source/priority.h"

#include <pthread.h>
#include <sched.h>

void bk_lower_thread_priority(void)
{
    int policy = 0;
    struct sched_param parameters;
    if (pthread_getschedparam(pthread_self(), &policy, &parameters) != 0)
        return;
    if (parameters.sched_priority > sched_get_priority_min(policy))
        parameters.sched_priority--;
    (void)pthread_setschedparam(pthread_self(), policy, &parameters);
}
