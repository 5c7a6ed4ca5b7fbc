/* The names and passwords that the clients log in with. */
#pragma once

#include "common/base/buf.h"
#include "tests/bench/src/options.h"

struct login {
    struct bytes username;
    struct bytes password;
};

struct logins {
    struct buf text;
    struct login *items;
    size_t count; /* 0 for anonymous clients */
};

/* Needs logins_deinit() whatever the result. */
bool logins_init(struct logins *out, const struct options *options, struct fault *fault);
void logins_deinit(struct logins *logins);
