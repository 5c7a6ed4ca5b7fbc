/* A private file that appears under its name only once it is whole and on disk. */
#pragma once

#include <stdio.h>

#include "common/base/bytes.h"
#include "common/base/fault.h"

struct ctl_output {
    const char *path;
    char *draft; /* NULL where writing goes straight to a stream or a device */
    FILE *stream;
    int error; /* errno of the first write that failed */
};

/* Borrows path, which is "-" for standard output. */
bool ctl_output_open(struct ctl_output *output, const char *path, struct fault *fault);
/* False after a failure, which ctl_output_close() reports. */
bool ctl_output_write(struct ctl_output *output, struct bytes data);
/* Without keep, it discards what was written and leaves fault alone. Returns whether it kept. */
bool ctl_output_close(struct ctl_output *output, bool keep, struct fault *fault);
