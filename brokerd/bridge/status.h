/* What a bridge shows of itself. */
#pragma once

#include <stdint.h>

enum { BK_KIND_BRIDGE = 2 }; /* see core/api/receiver_type.h */

enum bk_bridge_state {
    BK_BRIDGE_DISABLED,
    BK_BRIDGE_CONNECTING,
    BK_BRIDGE_CONNECTED,
    BK_BRIDGE_STALLED, /* connected, but for a while now the peer has not taken the next message */
    BK_BRIDGE_STANDBY, /* in a cluster, it runs on another node */
};

/* The texts are valid until the loop runs again. The counters run from brokerd's start. */
struct bk_bridge_status {
    const char *name;
    enum bk_bridge_state state;
    int64_t since_utc_ms;   /* in that state */
    const char *last_error; /* "" while all is well */
    uint64_t sent;
    uint64_t received;
    uint64_t queued;
    uint64_t dropped;
    uint64_t connects;
};
