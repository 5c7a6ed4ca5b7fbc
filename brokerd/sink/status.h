/* What a sink shows of itself. */
#pragma once

#include <stdint.h>

enum bk_sink_state {
    BK_SINK_DISABLED,
    BK_SINK_IDLE, /* its target has not been tried yet */
    BK_SINK_WORKING,
    BK_SINK_FAILING,
    BK_SINK_STANDBY, /* in a cluster, it runs on another node */
};

/* The texts are valid until the loop runs again. The counters run from brokerd's start. */
struct bk_sink_status {
    const char *name;
    const char *kind;
    enum bk_sink_state state;
    int64_t since_utc_ms;   /* in that state */
    const char *last_error; /* "" while all is well */
    uint64_t matched;
    uint64_t filtered;
    uint64_t sent;
    uint64_t duplicates;
    uint64_t rejected;
    uint64_t dropped;
    /* These two are how many there are now. */
    uint64_t queued;
    uint64_t set_aside;
};
