#include "tests/bench/src/usage.h"

/* libuv has no figures for other processes. */
bool usage_add(struct usage *sum, int pid)
{
    (void)sum;
    (void)pid;
    return false;
}
