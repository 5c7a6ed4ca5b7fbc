/* What a process has used, and each of its threads. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { USAGE_MAX_THREADS = 512 };

struct thread_usage {
    int id;
    char name[16];
    int64_t cpu_ns;
};

struct usage {
    int64_t cpu_ns;
    int64_t resident_bytes;
    size_t thread_count; /* 0 if the system does not tell */
    struct thread_usage threads[USAGE_MAX_THREADS];
};

/* Adds to *sum. False if there is no such process, or this system cannot tell. */
bool usage_add(struct usage *sum, int pid);
