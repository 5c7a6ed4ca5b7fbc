/* libcurl makes no request: this reply is handed to the callbacks that it was given. */
#pragma once

#include "common/base/bytes.h"

extern struct web_reply {
    long status;
    int64_t retry_after_s;
    struct bytes body;
} web_reply;
