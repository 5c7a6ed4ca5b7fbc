/* What a node of a cluster asks of the world around it: one ordered log that all nodes share, and a
 * way to reach each other. See core/node.h. */
#pragma once

#include "common/base/bytes.h"

enum {
    BK_MAX_NODES = 16,
    BK_NODE_NAME_SIZE = 64,      /* with its NUL */
    BK_NODE_DIGEST_SIZE = 65,    /* likewise */
    BK_BATCH_MAX_BYTES = 900000, /* of what is appended or sent at once */
};

/* All bytes are borrowed for the call, unless it says otherwise. None of these may block, and only
 * changed() may use the core. */
struct bk_node_io {
    /* Offers a batch to the log. It may be lost, stored twice, or stored after a later one: the
     * core sees from what comes back, and offers it again. */
    void (*append)(void *context, struct bytes batch);

    /* The next batch of the log, which lasts until pop(). False if none has arrived. Positions
     * start at 1 and leave no gap; one that the core has had already is passed over. */
    bool (*peek)(void *context, uint64_t *position, struct bytes *batch);
    void (*pop)(void *context);

    /* To bk_node_receive() on that node, in order and at most once. */
    void (*send)(void *context, const char *node, struct bytes batch);

    /* Stores this users.json durably and puts it in force. False until that is done; the core asks
     * again in each turn, with the same arguments, and applies nothing else meanwhile. */
    bool (*configure)(void *context, const char *digest, struct bytes document);
    /* Whether the users.json in force has this digest. */
    bool (*configured)(void *context, const char *digest);

    /* The state, the lead or the outcome of a proposal has changed. Once this returns on a node
     * that no longer leads, its bridges and sinks must be offline. */
    void (*changed)(void *context);
    void *context;
};

enum bk_node_state {
    BK_NODE_JOINING, /* catches up with the log, or waits for it; also after it was cut off */
    BK_NODE_SERVING,
    BK_NODE_DRAINING, /* serves the clients that it still has, and soon takes no more */
    BK_NODE_LEFT,     /* after bk_node_leave() */
    BK_NODE_HALTED,   /* for good; bk_node_view.halt says why */
};

enum bk_node_halt {
    BK_HALT_NONE,
    BK_HALT_NAME_TAKEN, /* a running node has this name */
    BK_HALT_FULL,       /* the cluster has BK_MAX_NODES others */
    BK_HALT_TOO_OLD,    /* the log is in a later format */
    BK_HALT_UNREADABLE, /* a batch makes no sense */
    /* After these two, the store must be replaced by a snapshot. */
    BK_HALT_GAP,       /* the log no longer has what comes next */
    BK_HALT_DISAGREES, /* most other nodes have read another log, or have other users */
};

enum bk_proposal {
    BK_PROPOSAL_PENDING,
    BK_PROPOSAL_ACCEPTED, /* it is in force here, and on all nodes that are in step */
    BK_PROPOSAL_OUTDATED, /* another change came first, and this one has no effect */
    BK_PROPOSAL_UNKNOWN,  /* the node was cut off; it may still take effect */
};
