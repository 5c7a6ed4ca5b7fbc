/* Finds a suspect for a loop whose lap is slow, because many messages circle and wait in a queue.
 *
 * A few messages in a row are taken as a sample. They are suspects if most of them keep coming
 * back, and something accounts for the length of the lap: they queue here, or so many pass that
 * they may well queue elsewhere. Heartbeats are neither, and so are never held for a whole lap. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    BK_LAPS_SAMPLES = 8,
    BK_LAPS_QUICK_MS = 900, /* the longest lap that is not slow; less than a heartbeat's second */
};

struct bk_lap {
    int64_t ms;
    uint64_t passes; /* of any message meanwhile */
    bool queues_here;
};

/* The ways on of a message. */
struct bk_onward {
    size_t backlog; /* the longest */
    bool waits;     /* it cannot leave by one of them at once */
};

/* Starts zeroed. */
struct bk_laps {
    struct bk_lap_sample {
        uint64_t digest;
        int64_t last_ms;
        uint64_t last_pass;
        unsigned returns;
        struct bk_lap longest;
    } samples[BK_LAPS_SAMPLES];
    size_t count;
    uint64_t passes;
    uint64_t first_pass; /* of the sample */
    uint64_t free_pass;  /* the latest that did not have to wait */
    int64_t began_ms;
};

/* A message passes. Gives its lap if it is a suspect, and otherwise NULL. */
const struct bk_lap *bk_laps_count(struct bk_laps *laps, uint64_t digest, struct bk_onward onward,
                                   int64_t now_ms);
