/* Figures about the machine and this process. A figure that is not known is negative. */
#pragma once

#include <stdint.h>

struct machine_figures {
    double cpu_percent; /* of all cores together, since the previous sample */
    int64_t cpu_count;
    double load_average; /* over a minute */
    int64_t memory_total_bytes;
    int64_t memory_used_bytes; /* without caches that the system would give up */
    int64_t disk_total_bytes;
    int64_t disk_used_bytes;
    int64_t disk_free_bytes; /* what this user could still write */
};

/* Remembers the previous sample. A zeroed one is valid, and measures from boot. */
struct machine_sampler {
    uint64_t busy;
    uint64_t total;
    double cpu_percent;
};

/* The disk is the one that holds path. */
void machine_sample(struct machine_sampler *sampler, const char *path, struct machine_figures *out);

int64_t machine_process_rss_bytes(void);
/* User and system time together. */
int64_t machine_process_cpu_ms(void);
