/* One run of a daemon, tied to the launcher by a pipe. The daemon stops when that pipe closes, so
 * it cannot outlive the launcher however that ends. Loop thread only. */
#pragma once

#include <uv.h>

#include "common/base/fault.h"

struct launcher_child;

struct launcher_child_options {
    const char *name; /* a program beside the launcher */
    char **arguments; /* ends with NULL */
    bool quiet;       /* discards its standard output */
    void *context;
    void (*ready)(void *context); /* may be NULL */
    /* The child is gone and must not be used. signal_number is 0 if it exited with status. */
    void (*ended)(void *context, int status, int signal_number);
};

struct launcher_child *launcher_child_spawn(uv_loop_t *loop,
                                            const struct launcher_child_options *options,
                                            struct fault *fault);
/* Asks it to stop cleanly. */
void launcher_child_stop(struct launcher_child *child);
void launcher_child_kill(struct launcher_child *child);
