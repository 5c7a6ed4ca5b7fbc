/* What a process has used, all its threads together. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct usage {
    int64_t cpu_ns;
    int64_t resident_bytes;
};

/* Adds to *sum. False if there is no such process, or this system cannot tell. */
bool usage_add(struct usage *sum, int pid);
