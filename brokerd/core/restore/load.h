/* Rebuilding sessions and messages from the store's records. Users and settings are in force by
 * then, and there is a journal. */
#pragma once

#include "brokerd/core/route/router.h"

/* The key of the notes that a node of a cluster keeps, of its own and for each session. */
#define BK_NODE_NOTE BYTES("node")

struct bk_loaded {
    uint64_t id;
    void *object;
};

/* Starts zeroed, but for router. */
struct bk_load {
    struct bk_router *router;
    struct buf messages; /* struct bk_loaded, by id; each holds a reference */
    struct buf sessions; /* likewise; since_ms is 0 in those that were connected at the stop */
    struct buf node;     /* what a node of a cluster has noted, under this id */
    uint64_t node_id;
    size_t rejected;
    bool clocked;      /* the store has a clock; otherwise its times are UTC */
    int64_t latest_ms; /* of those times that were past when they were written */
};

/* Records come by kind, and then by id. One that makes no sense is deleted. */
void bk_load_record(struct bk_load *load, const struct bk_record *record);
/* Lets go of the messages and, if asked, deletes those that no record refers to. */
void bk_load_end_messages(struct bk_load *load, bool delete_unclaimed);
