/* What the socket-free layers have in common. */
#pragma once

#include "proto-ipc/reasons/reason.h"

enum bk_parse { BK_PARSE_MORE, BK_PARSE_DONE, BK_PARSE_BAD };

/* The first byte of a stream tells which protocol the client speaks. */
enum { BK_OPENS_MQTT = 0x10, BK_OPENS_TLS = 0x16, BK_OPENS_HTTP_GET = 'G' };

/* Why a layer cannot go on. Both strings are static, and may be NULL. */
struct bk_ending {
    enum reason why; /* REASON_NONE while it can */
    const char *detail;
    const char *cause; /* a library's own words, shown after detail */
};
