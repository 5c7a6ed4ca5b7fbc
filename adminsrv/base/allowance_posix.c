#include "adminsrv/base/allowance.h"

#include <sys/resource.h>

size_t adm_allowance(size_t most, size_t parts)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur / parts >= most)
        return most;
    return limit.rlim_cur < parts ? 1 : (size_t)(limit.rlim_cur / parts);
}
