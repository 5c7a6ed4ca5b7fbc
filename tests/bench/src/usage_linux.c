#include "tests/bench/src/usage.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "common/base/mem.h"
#include "common/platform/file.h"

static bool add_resident(struct usage *sum, int pid)
{
    char *path = mem_printf("/proc/%d/statm", pid);
    struct buf text = { 0 };
    struct fault fault;
    const char *second = file_read(path, 256, &text, &fault) ? strchr((char *)text.ptr, ' ') : NULL;
    bool known = second != NULL;
    if (known)
        sum->resident_bytes += strtoll(second, NULL, 10) * sysconf(_SC_PAGESIZE);
    buf_deinit(&text);
    free(path);
    return known;
}

/* The process's CPU clock counts nanoseconds, where /proc counts ticks of 10 ms. */
bool usage_add(struct usage *sum, int pid)
{
    clockid_t clock;
    struct timespec used;
    if (clock_getcpuclockid(pid, &clock) || clock_gettime(clock, &used))
        return false;
    sum->cpu_ns += (int64_t)used.tv_sec * 1000000000 + used.tv_nsec;
    return add_resident(sum, pid);
}
