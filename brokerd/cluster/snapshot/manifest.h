/* What makes a snapshot count: a message that is written after its chunks. Each is written only on
 * top of the one before, so of two nodes that try at once, one fails. The calls block. */
#pragma once

#include "brokerd/cluster/nats/channel.h"

/* All are at most INT64_MAX. */
struct bk_manifest {
    uint64_t cluster;
    uint64_t founder;  /* as in the marker of the node whose data seeded the cluster, or 0 */
    uint64_t snapshot; /* random, and part of its chunks' subjects */
    uint64_t position; /* the first of the log that it lacks */
    uint64_t utc_ms;
    uint64_t users_bytes;
    uint64_t store_bytes;
    uint64_t log_bytes; /* between the snapshot before and this one */
    uint64_t start;     /* the first sequence that it takes in the stream of snapshots */
    /* Of the snapshot before, all 0 if there is none. It is kept, with the log since. */
    uint64_t previous_sequence;
    uint64_t previous_position;
    uint64_t previous_start;
    uint64_t sequence; /* of this message, and no part of it */
};

/* The one at a sequence, or with 0 the latest, which the status then shows. FAULT_NOT_FOUND if
 * there is none, and FAULT_FORBIDDEN if this release cannot read it. */
bool bk_manifest_read(struct bk_channel *channel, uint64_t sequence, struct bk_manifest *out,
                      struct fault *fault);
/* FAULT_CHANGED if another came first. */
bool bk_manifest_write(struct bk_channel *channel, struct bk_manifest *manifest,
                       struct fault *fault);
