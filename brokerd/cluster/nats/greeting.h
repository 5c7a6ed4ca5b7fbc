/* The line with which a NATS server greets each connection. libnats keeps it to itself. */
#pragma once

#include "common/base/bytes.h"
#include "common/base/fault.h"

struct bk_greeting {
    char version[32];
};

/* Whether the line is that of a server on which a cluster can run. If not, the fault has the
 * remedy, and the code FAULT_FORBIDDEN. */
bool bk_greeting_check(struct bytes line, struct bk_greeting *out, struct fault *fault);
/* The same for the server at nats://HOST:PORT. It blocks. */
bool bk_greeting_fetch(const char *url, int timeout_ms, struct bk_greeting *out,
                       struct fault *fault);
